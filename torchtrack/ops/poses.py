"""Poses: similarity transforms, as matrices (B, 2, 3), from a face crop to its frame."""

import torch
from torch import Tensor

from torchtrack.landmarks import INDEX
from torchtrack.ops.arguments import Numbers, as_floats

# How far apart the outer eye corners are in every face crop, in pixels.
EYE_DISTANCE = 64
# The furthest apart that a crop may sample a frame, in pixels, before the frame is halved.
MAX_STRIDE = 2.4


def transform(pose: Numbers, points: Numbers) -> Tensor:
    """Points (B, P, 2) mapped by each clip's pose."""
    pose, points = as_floats(pose, points)
    (across, down, origin), (x, y) = pose.mT.chunk(3, 1), points.chunk(2, 2)
    return (across * x).add_(down * y).add_(origin)


def invert(pose: Numbers) -> Tensor:
    """The inverse of each pose."""
    [pose] = as_floats(pose)
    linear = pose[:, :, :2].transpose(1, 2) / pose[:, :, :1].square().sum(1, keepdim=True)
    return torch.cat([linear, -(linear * pose[:, None, :, 2]).sum(-1, keepdim=True)], 2)


def level_pose(points: Tensor, size: int, eye_row: float | Tensor) -> Tensor:
    """The pose of the crop that levels and centres the outer eye corners of points (B, 18, 2)."""
    left, right = points[:, INDEX["eye_outer_left"]], points[:, INDEX["eye_outer_right"]]
    across = (right - left) / EYE_DISTANCE
    down = torch.stack([-across[:, 1], across[:, 0]], 1)
    origin = (left + right) / 2 - across * ((size - 1) / 2) - down * eye_row
    return torch.stack([across, down, origin], 2)


def similarity_fitter(shape: Numbers, trust: Numbers = 1) -> Tensor:
    """Matrices (B, 6, 2P) from flattened points to the pose that best maps `shape` onto them.

    The fit is by least squares with the weights `trust` (P,), and linear in the points.
    """
    shape, trust = as_floats(shape, trust)
    trust = trust.expand(shape.shape[1])
    trust = (trust / trust.sum())[:, None]
    centre = (shape * trust).sum(1, keepdim=True)
    centred = shape - centre
    cosine = centred * trust / (centred.square() * trust).sum((1, 2), keepdim=True)
    sine = torch.stack([-cosine[..., 1], cosine[..., 0]], -1)
    along_x, along_y = (trust * axis for axis in torch.eye(2, device=shape.device))
    x = along_x - cosine * centre[..., :1] + sine * centre[..., 1:]
    y = along_y - sine * centre[..., :1] - cosine * centre[..., 1:]
    return torch.stack([cosine, -sine, x, sine, cosine, y], 1).flatten(2)


def fit_pose(fitter: Tensor, points: Numbers) -> Tensor:
    """The pose that a `similarity_fitter` gives for points (B, P, 2)."""
    fitter, points = as_floats(fitter, points)
    return (fitter * points.reshape(len(points), 1, -1)).sum(-1).view(-1, 2, 3)
