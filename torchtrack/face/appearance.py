"""A face's appearance in one frame: the HOG of a small, level crop."""

import torch
from torch import Tensor

from torchtrack.ops.hog import orientation_maps
from torchtrack.ops.poses import level_pose

SIZE = 64


def place(points: Tensor) -> Tensor:
    """The pose (N, 2, 3) of each face's crop, from its points (N, 18, 2) in square pixels."""
    pose = level_pose(points, round(SIZE * 64 / 36), 38)
    return torch.cat([pose[..., :2] * (64 / 36), pose[..., 2:]], -1)


def describe(crops: Tensor) -> Tensor:
    """The features (N, D) of uint8 crops (N, SIZE, SIZE). A row does not depend on its batch."""
    maps = orientation_maps(crops[:, 7:57, 11:53])
    cells = maps.unflatten(3, (6, 8)).sum(4).unflatten(1, (5, 8)).sum(2).flatten(1)
    return (cells / cells.sum(1, keepdim=True).clamp(min=1)).sqrt()
