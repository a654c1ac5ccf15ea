"""Pictures of results: overlay videos, stills, charts and the report page."""
