"""Eyes, brows and lips as boxes, by HOG, SVM and CONDENSATION. See docs/parts.md."""

from torchtrack.parts.tracker import PartTracker
from torchtrack.parts.training import train_parts

__all__ = ["PartTracker", "train_parts"]
