"""Finding, checking and cropping the face."""
