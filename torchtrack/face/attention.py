"""The three operations by which the refined mesh takes a closer look at the lips and the eyes.

They follow the definitions in MediaPipe's `mediapipe/util/tflite/operations/`, for G looks at once.
Matrices are (B, G, 2, 3), from a small crop's cells to those of the feature map it is cut from.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


class CropMatrices:
    """The matrices of the level crops around G subsets of the landmarks (B, 1404).

    Attributes:
        subsets: Each crop's landmarks.
    """

    def __init__(self, options: Sequence[dict[str, Any]], device: torch.device) -> None:
        self.subsets = [torch.tensor(each["subset_idxs"], device=device) for each in options]
        longest = max(map(len, self.subsets))
        ends = [[each["left_rotation_idx"], each["right_rotation_idx"]] for each in options]
        repeated = [np.resize(each["subset_idxs"], longest) for each in options]
        self._chosen = torch.tensor(np.hstack([ends, repeated]), device=device)
        self._side, self._margin = options[0]["output_width"], options[0]["scale_x"]

    def __call__(self, landmarks: Tensor) -> Tensor:
        points = landmarks.view(len(landmarks), -1, 3)[:, self._chosen, :2]
        across = points[:, :, 1] - points[:, :, 0]
        x, y = (across / (across * across).sum(2, keepdim=True).sqrt_().clamp_(min=1e-6)).unbind(2)
        turn = torch.stack([x, -y, y, x], 2).unflatten(2, (2, 2))
        level = (points.mT[:, :, :, None] * turn[..., None]).sum(2)
        low, high = level.aminmax(dim=3)
        extent = (high - low) * self._margin
        origin = (turn * (low + high - extent)[:, :, None] * 0.5).sum(3, keepdim=True)
        return torch.cat([turn * extent[:, :, None] / self._side, origin], 3)


def sample_crops(features: Tensor, matrices: Tensor, *, side: int) -> Tensor:
    """The crops (B, G * C, side, side) of a square feature map; 0 outside the map."""
    cells = torch.arange(0.5, side, device=matrices.device).view(side, 1, 1)
    across, down, origin = (matrices * (2 / features.shape[-1]))[:, None, None].unbind(-1)
    grid = across * cells + (down * cells[..., None] + (origin - 1))
    crops = F.grid_sample(features, grid.flatten(1, 2), align_corners=False)
    return crops.permute(0, 2, 3, 1).reshape(len(crops), side, side, -1).permute(0, 3, 1, 2)


def place_landmarks(local: Tensor, matrices: Tensor) -> Tensor:
    """The crops' flattened landmarks (B, G * 2L) as points (B, G * L, 2) of the whole image."""
    x, y = local.view(*matrices.shape[:2], -1, 2).chunk(2, 3)
    across, down, origin = matrices[:, :, None].unbind(-1)
    return (across * x + down * y + origin).flatten(1, 2)
