"""Cutting square patches out of a batch of images, and reading maps between their pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor


def cut_patches(
    images: Tensor, corners: Tensor, size: int, rows: int | None = None
) -> tuple[Tensor, Tensor]:
    """Patches (B, P, rows or size, size) of square images (B, S, S), and their corners.

    `corners` (B, P, 2) are whole-numbered floats: x and y of each patch's top-left pixel. A patch
    that would cross the border is moved inside.
    """
    batch, _, side = images.shape
    rows = rows or size
    corners = corners.nan_to_num().clamp_(0, side - min(size, rows))
    if rows != size:
        corners[..., int(rows > size)].clamp_(max=side - max(size, rows))
    x, y = corners.long().unbind(-1)
    lines = torch.arange(0, batch * side * side, side, device=images.device).view(batch, 1, side)
    starts = (lines[..., :rows] + (y * side + x)[..., None]).view(-1)
    patches = images.reshape(-1).unfold(0, size, 1).index_select(0, starts)
    return patches.view(batch, -1, rows, size), corners


def cut_centred(images: Tensor, centres: Tensor, size: int) -> Tensor:
    """Float patches (B, P, size * size) around `centres` (B, P, 2), interpolated bilinearly.

    Positions are rounded to 1/64 pixel, which makes the arithmetic on 8-bit images exact.
    """
    wanted = centres - (size - 1) / 2
    patches, corners = cut_patches(images, wanted.floor(), size + 1)
    right, down = (wanted - corners).clamp_(0, 1).mul_(64).round_().div_(64).split(1, -1)
    # Shifting the flattened patch keeps the loops long; the column that wraps is dropped after.
    flat = patches.flatten(2).float()
    flat = torch.lerp(flat[..., :-1], flat[..., 1:], right)
    flat = torch.lerp(flat[..., : -size - 1], flat[..., size + 1 :], down)
    return flat.unfold(2, size, size + 1).flatten(2)


def read_maps(maps: Tensor, positions: Tensor, *, mode: str = "bilinear") -> Tensor:
    """Maps (..., H, W), interpolated at positions (..., 2, N) in cells, x first."""
    height, width, count = *maps.shape[-2:], positions.shape[-1]
    grid = positions * (2 / (width - 1))
    if height != width:
        grid[..., 1, :] *= (width - 1) / (height - 1)
    grid = grid.sub_(1).view(-1, 1, 2, count).transpose(2, 3)
    values = F.grid_sample(
        maps.reshape(-1, 1, height, width), grid, mode, padding_mode="border", align_corners=True
    )
    return values.view(*maps.shape[:-2], count)
