"""The appearance around each tracked point, for emotion models that use it."""

import torch
from torch import Tensor

from torchtrack.ops.hog import hog
from torchtrack.ops.patches import cut_patches

# In crop pixels: 0.4 eye distances, which takes in the wrinkles and teeth around a point.
_WINDOW = 26
_PATCH = _WINDOW + 3


def describe_points(crops: Tensor, points: Tensor) -> Tensor:
    """The HOG (B, P, 36) around points (B, P, 2) in level face crops."""
    points = points.clamp(0, crops.shape[-1] - 1)
    patches, corners = cut_patches(crops, (points - _PATCH / 2).floor_().add_(1), _PATCH)
    boxes = torch.cat([points - corners, torch.full_like(points, _WINDOW)], -1)
    return hog(patches, boxes[..., None]).flatten(2)
