"""Head pose, measures, action units and blinks, from finished tracks. See docs/measures.md."""

from torchtrack.measures.action_units import ACTION_UNITS, AU_PRESENT
from torchtrack.measures.distances import MEASURES
from torchtrack.measures.heads import frontal_points, head_pose, points68
from torchtrack.measures.live import LiveMeasurer
from torchtrack.measures.movements import Movements, measure
from torchtrack.measures.rotations import ANGLES, rotation_matrices

__all__ = [
    "ACTION_UNITS",
    "ANGLES",
    "AU_PRESENT",
    "MEASURES",
    "LiveMeasurer",
    "Movements",
    "frontal_points",
    "head_pose",
    "measure",
    "points68",
    "rotation_matrices",
]
