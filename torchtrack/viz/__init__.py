"""Pictures of results: overlay videos, stills, timelines and the report page."""
