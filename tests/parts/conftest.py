import pytest
import torch

from torchtrack.parts.boxes import BoxRule, from_corner, overlap
from torchtrack.synthetic import make_clip


@pytest.fixture(scope="session")
def clip():
    return make_clip("happiness", frames=24, size=(240, 320), motion=2, grey=True)


@pytest.fixture(scope="session")
def iou():
    """The IoU (T, 7) of tracks with the boxes around true points; NaN where they have no box."""

    def measure(tracks, points):
        return overlap(from_corner(tracks.boxes), BoxRule()(torch.tensor(points).float()))[1]

    return measure
