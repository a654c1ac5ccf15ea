"""The three operations by which the refined mesh takes a closer look at the lips and the eyes.

They follow the definitions in MediaPipe's `mediapipe/util/tflite/operations/`. A matrix is
(B, 2, 3), from a small crop's cells to those of the feature map that it is cut from.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


class CropMatrix:
    """The matrix of the level crop around some of the landmarks (B, 1404)."""

    def __init__(self, options: dict[str, Any], device: torch.device) -> None:
        self.subset = torch.tensor(options["subset_idxs"], device=device)
        self._ends = options["left_rotation_idx"], options["right_rotation_idx"]
        self._side, self._margin = options["output_width"], options["scale_x"]

    def __call__(self, landmarks: Tensor) -> Tensor:
        points = landmarks.view(len(landmarks), -1, 3)[..., :2]
        across = points[:, self._ends[1]] - points[:, self._ends[0]]
        across = across / (across * across).sum(1, keepdim=True).sqrt().clamp(min=1e-6)
        turn = torch.stack([across, torch.stack([-across[:, 1], across[:, 0]], 1)], 2)
        level = (points[:, self.subset, :, None] * turn[:, None]).sum(2)
        low, high = level.amin(1, keepdim=True), level.amax(1, keepdim=True)
        extent = (high - low) * self._margin
        origin = (turn * (low + high - extent) * 0.5).sum(2, keepdim=True)
        return torch.cat([turn * extent / self._side, origin], 2)


def sample_crop(features: Tensor, matrix: Tensor, *, side: int) -> Tensor:
    """The crop (B, C, side, side) of a square feature map; 0 outside the map."""
    cells = torch.arange(0.5, side, device=matrix.device)
    across, down, origin = matrix[:, None, None].unbind(-1)
    grid = across * cells[:, None] + down * cells[:, None, None] + origin
    crop = F.grid_sample(features, grid * (2 / features.shape[-1]) - 1, align_corners=False)
    return crop.contiguous(memory_format=torch.channels_last)


def place_landmarks(local: Tensor, matrix: Tensor) -> Tensor:
    """A crop's flattened landmarks (B, 2L) as points (B, L, 2) of the whole image."""
    points = local.view(len(local), -1, 1, 2)
    return (points * matrix[:, None, :, :2]).sum(-1) + matrix[:, None, :, 2]
