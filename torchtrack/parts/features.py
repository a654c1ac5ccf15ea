"""The HOG of many boxes around each part, the same in training and in tracking."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtrack.ops.hog import hog_from_maps, orientation_maps
from torchtrack.tracks import PART_NAMES

# A patch's width and height in pixels of the halved crop, where the eye distance is 32.
_PATCH = (42, 30)
# How far, in crop pixels, a box's centre may lie from the centre of its patch.
REACH = 14.0


class View(NamedTuple):
    """The orientation maps of a patch for each part, and the affine map from crop boxes to it."""

    maps: Tensor
    scale: Tensor
    shift: Tensor

    def describe(self, boxes: Tensor) -> Tensor:
        """The descriptors (B, P, N, 36) of boxes (B, P, 4, N) in the crop."""
        return hog_from_maps(self.maps, (boxes * self.scale).add_(self.shift))


class Viewer:
    """Cuts the patches of these parts, numbered as in `PART_NAMES`. Right ones are mirrored."""

    def __init__(self, parts: Sequence[int], device: torch.device | None = None) -> None:
        facing = [-1 if PART_NAMES[part].endswith("right") else 1 for part in parts]
        self._scale = torch.tensor([[way, 1, 1, 1] for way in facing], device=device) / 2
        self._middle = torch.tensor(_PATCH, device=device) // 2
        columns, self._rows = (torch.arange(side, device=device) - side // 2 for side in _PATCH)
        self._columns = torch.tensor(facing, device=device)[:, None] * columns

    def __call__(self, crops: Tensor, centres: Tensor) -> View:
        """The view of uint8 crops (B, S, S) around `centres` (B, P, 2)."""
        pairs = crops[:, ::2].float().add_(crops[:, 1::2])
        halved = (pairs[..., ::2] + pairs[..., 1::2]).mul_(0.25).round_()
        side = halved.shape[-1]
        middles = (centres * 0.5).floor_()
        x, y = middles.long().split(1, -1)
        columns, rows = (
            (x + self._columns).clamp_(0, side - 1),
            (y + self._rows).clamp_(0, side - 1),
        )
        pixels = rows.mul_(side)[..., None] + columns[:, :, None]
        patches = halved.flatten(1).gather(1, pixels.flatten(1)).view_as(pixels)
        shift = self._middle - (middles * 2 + 0.5) * self._scale[:, :2]
        return View(
            orientation_maps(patches), self._scale[..., None], F.pad(shift, (0, 2))[..., None]
        )
