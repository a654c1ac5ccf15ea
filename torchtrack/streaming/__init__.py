"""What all trackers share: frames streamed into one batch, a step a frame, and the checks."""

from torchtrack.streaming.model import Model, State
from torchtrack.streaming.tracker import Tracker

__all__ = ["Model", "State", "Tracker"]
