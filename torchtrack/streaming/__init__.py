"""The engine that all trackers share: anchors from a network, and segments between them."""

from torchtrack.streaming.model import Model, Report
from torchtrack.streaming.tracker import Tracker

__all__ = ["Model", "Report", "Tracker"]
