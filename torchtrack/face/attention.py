"""The three operations by which the refined mesh takes a closer look at the lips and the eyes.

They follow the definitions in MediaPipe's `mediapipe/util/tflite/operations/`, for G looks at once.
Matrices are (B, G, 2, 3), from the unit square of a small crop to the network's image.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# A crop's side, in the units of the landmarks that are found in it.
_CLOSE_UP = 64


class CropMatrices:
    """The matrices of the level crops around G subsets of the landmarks (B, 468, 3).

    Attributes:
        side: The crops' cells along a side.
        replaced: The landmarks of all the subsets.
    """

    def __init__(self, options: Sequence[dict[str, Any]], device: torch.device) -> None:
        subsets = [each["subset_idxs"] for each in options]
        lengths = list(map(len, subsets))
        ends = [[each["left_rotation_idx"], each["right_rotation_idx"]] for each in options]
        repeated = [np.resize(each, max(lengths)) for each in subsets]
        self._chosen = torch.tensor(np.hstack([ends, repeated]), device=device)
        self._owners = torch.tensor(np.repeat(range(len(subsets)), lengths), device=device)
        self.replaced = torch.tensor(np.concatenate(subsets), device=device)
        self.side, self._margin = options[0]["output_width"], options[0]["scale_x"]

    def __call__(self, landmarks: Tensor) -> Tensor:
        points = landmarks[:, self._chosen, :2]
        across = points[:, :, 1] - points[:, :, 0]
        x, y = (across / (across * across).sum(2, keepdim=True).sqrt_().clamp_(min=1e-6)).unbind(2)
        turn = torch.stack([x, -y, y, x], 2).unflatten(2, (2, 2))
        level = (points.mT[:, :, :, None] * turn[..., None]).sum(2)
        low, high = level.aminmax(dim=3)
        extent = (high - low) * self._margin
        origin = (turn * (low + high - extent)[:, :, None] * 0.5).sum(3, keepdim=True)
        return torch.cat([turn * extent[:, :, None], origin], 3)

    def place(self, found: Sequence[Tensor], matrices: Tensor) -> Tensor:
        """The landmarks that were found in each crop, as points of the whole image."""
        local = torch.cat([each.flatten(1) for each in found], 1).view(len(matrices), -1, 2)
        x, y = (local / _CLOSE_UP).chunk(2, 2)
        across, down, origin = matrices.index_select(1, self._owners).unbind(-1)
        return across * x + down * y + origin


def sample_crops(features: Tensor, matrices: Tensor, side: int) -> Tensor:
    """The crops (B, G, side, side, C) of a map (B, H, W, C); 0 outside it.

    Here the matrices lead to the map's own unit square.
    """
    cells = torch.arange(0.5, side, device=matrices.device).view(side, 1) * (2 / side)
    across, down, origin = matrices[:, :, None, None].unbind(-1)
    grid = across * cells + (down * cells[..., None] + (origin * 2 - 1))
    crops = F.grid_sample(features.permute(0, 3, 1, 2), grid.flatten(1, 2), align_corners=False)
    return crops.permute(0, 2, 3, 1).unflatten(1, (-1, side))
