"""A user's own points, which ride on the 18 and move beyond that as their own filters find."""

import torch
from torch import Tensor

from torchtrack.landmarks import NUM_POINTS
from torchtrack.points.matching import invert_symmetric

# In crop pixels: how far one of the 18 carries its neighbours, and how far those stray from it.
_REACH, _FREEDOM = 16.0, 2.0


def fit_own(shape: Tensor, face: Tensor, measured: Tensor, precision: Tensor) -> Tensor:
    """The most probable places (B, Q, 2) of the own points.

    Args:
        shape: The 18 and the own points (B, 18 + Q, 2) in the segment's first frame.
        face: The 18 in this frame.
        measured: Where the own points' filters put them,
        precision: with these inverse covariances (B, Q, 2, 2).
    """
    first, own = shape[:, None, :NUM_POINTS], shape[:, NUM_POINTS:]
    weights = ((own[:, :, None] - first).square().sum(-1) / (-2 * _REACH**2)).softmax(-1)
    carried = own + (weights[..., None] * (face[:, None] - first)).sum(2)
    identity = torch.eye(2, device=shape.device)
    covariance = invert_symmetric(precision + identity / _FREEDOM**2, identity)
    pull = (precision * (measured - carried)[:, :, None]).sum(-1)
    return carried + (covariance * pull[:, :, None]).sum(-1)
