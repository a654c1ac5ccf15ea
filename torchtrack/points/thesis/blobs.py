"""Section 3.2.3: dark blobs narrow the bounds of the brow ends and the mouth corners."""

import torch
from torch import Tensor

from torchtrack.landmarks import NUM_POINTS
from torchtrack.ops.blobs import dark_pixels, extents, label_blobs, largest_blob, spanning_blobs
from torchtrack.ops.patches import cut_patches
from torchtrack.points.thesis.bounds import FAR

# Equation 2.26, in crop pixels and grey levels.
_BLOCK, _MARGIN = 15, 5
# Blobs are labelled in cells of 2x2 pixels, which joins diagonal neighbours too.
_CELL, _SWEEPS = 2, 5
# The regions' (height, width), and how far a brow's lies above the brow's ends.
_BROW, _MOUTH, _BROW_LIFT = (16, 48), (28, 64), 3
# How far outside its blob's box a point may lie.
_SLACK = 4.0


def _regions(crops: Tensor, centres: Tensor, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """The labelled cells (B * P, H, W) around centres (B, P, 2), and their first pixels."""
    height, width = (side + _BLOCK - 1 for side in size)
    corners = torch.stack([centres[..., 0] - width / 2, centres[..., 1] - height / 2], -1).round()
    patches, corners = cut_patches(crops, corners, width, height)
    dark = dark_pixels(patches, block=_BLOCK, margin=_MARGIN).flatten(0, 1)
    dark = dark[:, ::_CELL] | dark[:, 1::_CELL]
    cells = dark[..., ::_CELL] | dark[..., 1::_CELL]
    return label_blobs(cells, sweeps=_SWEEPS), corners.flatten(0, 1) + _BLOCK // 2


def _box(blob: Tensor, corners: Tensor, narrowest: Tensor) -> tuple[Tensor, Tensor]:
    """The blob's box with slack, or no bound if it is not as wide as `narrowest`."""
    low, high = extents(blob)
    absent = ((high - low)[:, :1] * _CELL < narrowest) * FAR
    return corners + low * _CELL - _SLACK - absent, corners + (high + 1) * _CELL + _SLACK + absent


def blob_bounds(crops: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
    """Lower and upper bounds (B, 18, 2), from regions around the previous points (B, 18, 2)."""
    batch = len(crops)
    lower = previous.new_full((batch, NUM_POINTS, 2), -FAR)
    upper = -lower

    inner, outer = previous[:, 10:12], previous[:, 12:14]
    centres = (inner + outer) / 2
    centres[..., 1].sub_(_BROW_LIFT)
    labels, corners = _regions(crops, centres, _BROW)
    span = (inner - outer)[..., :1].abs().flatten(0, 1)
    low, high = _box(largest_blob(labels), corners, span * 2 / 3)
    lower[:, 10:14] = low.view(batch, 2, 2).repeat(1, 2, 1)
    upper[:, 10:14] = high.view(batch, 2, 2).repeat(1, 2, 1)

    # Equation 3.26. A connected blob that reaches both outer thirds crosses the middle one.
    left, right = previous[:, 16:17], previous[:, 17:18]
    labels, corners = _regions(crops, (left + right) / 2, _MOUTH)
    columns = corners[:, :1] + torch.arange(0.5, _MOUTH[1], _CELL, device=crops.device)
    third = (right - left)[..., 0] / 3
    blob = spanning_blobs(labels, columns <= left[..., 0] + third, columns >= right[..., 0] - third)
    low, high = _box(blob, corners, third * 2)
    lower[:, 16:], upper[:, 16:] = low[:, None], high[:, None]
    return lower, upper
