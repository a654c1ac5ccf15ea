"""Tracking the 18 facial points."""

from torchtrack.points.tracker import PointTracker

__all__ = ["PointTracker"]
