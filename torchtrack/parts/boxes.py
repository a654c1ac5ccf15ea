"""The parts, and the rule that gives their boxes: centre x, centre y, width and height."""

import torch
from torch import Tensor

from torchtrack.landmarks import INDEX
from torchtrack.tracks import PART_NAMES

UPPER_LEFT, UPPER_RIGHT, LIPS, EYE_LEFT, EYE_RIGHT, BROW_LEFT, BROW_RIGHT = range(len(PART_NAMES))
# Each part's kind. A kind has one SVM, which sees a part on the right in a mirror.
PART_KINDS = tuple(name.partition("_")[0] for name in PART_NAMES)
KINDS = tuple(dict.fromkeys(PART_KINDS))
# How far a box reaches beyond its part's points on each side, in eye distances.
MARGIN = 0.1

_EYE, _BROW = ("eye_inner", "eye_outer", "lid_lower", "lid_upper"), ("brow_inner", "brow_outer")
_POINTS = (
    ("lip_top", "lip_bottom", "mouth_left", "mouth_right"),
    *([f"{name}_{side}" for name in _EYE] for side in ("left", "right")),
    *([f"{name}_{side}" for name in _BROW * 2] for side in ("left", "right")),
)
# The part that each of the 18 points moves with. The nostrils go with the lips.
POINT_OWNERS = tuple(
    next((LIPS + index for index, own in enumerate(_POINTS) if name in own), LIPS) for name in INDEX
)


def _between(low: Tensor, high: Tensor, dim: int) -> Tensor:
    return torch.cat([(low + high) * 0.5, high - low], dim)


def union(first: Tensor, second: Tensor) -> Tensor:
    """The smallest boxes (B, P, 4, ...) that hold both."""
    (centre, size), (other_centre, other_size) = first.split(2, 2), second.split(2, 2)
    half, other_half = size * 0.5, other_size * 0.5
    low = torch.minimum(centre - half, other_centre - other_half)
    return _between(low, torch.maximum(centre + half, other_centre + other_half), 2)


def with_uppers(five: Tensor) -> Tensor:
    """All the parts' boxes (B, 7, 4, ...) from those of the lips, eyes and brows (B, 5, 4, ...)."""
    return torch.cat([union(five[:, 1:3], five[:, 3:]), five], 1)


def eye_distances(points: Tensor) -> Tensor:
    """The distances (B, 1) between the outer eye corners of points (B, 18, 2)."""
    across = points[:, INDEX["eye_outer_right"]] - points[:, INDEX["eye_outer_left"]]
    return (across * across).sum(1, keepdim=True).sqrt_()


class BoxRule:
    """Gives the parts' upright boxes (B, 7, 4) around points (B, 18, 2)."""

    def __init__(self, device: torch.device | None = None) -> None:
        indices = [[INDEX[name] for name in names] for names in _POINTS]
        self._indices = torch.tensor(indices, device=device)

    def __call__(self, points: Tensor) -> Tensor:
        margin = eye_distances(points)[..., None] * MARGIN
        own = points[:, self._indices]
        return with_uppers(_between(own.amin(2) - margin, own.amax(2) + margin, 2))


def from_corner(boxes: Tensor) -> Tensor:
    """Boxes (..., 4) by their centres, from boxes by their top-left corners."""
    return torch.cat([boxes[..., :2] + boxes[..., 2:] / 2, boxes[..., 2:]], -1)


def to_corner(boxes: Tensor) -> Tensor:
    """Boxes (..., 4) by their top-left corners, from boxes by their centres."""
    return torch.cat([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., 2:]], -1)


def overlap(found: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    """The share of each true box (..., 4) that is covered, and the intersection over the union.

    >>> overlap(torch.tensor([0.0, 0, 4, 2]), torch.tensor([1.0, 0, 2, 2]))
    (tensor(1.), tensor(0.5000))
    """
    sizes, true_sizes = found[..., 2:], true[..., 2:]
    reach = (sizes + true_sizes) / 2 - (found[..., :2] - true[..., :2]).abs()
    shared = torch.minimum(reach, torch.minimum(sizes, true_sizes)).clamp(min=0).prod(-1)
    area = true_sizes.prod(-1)
    return shared / area, shared / (area + sizes.prod(-1) - shared)
