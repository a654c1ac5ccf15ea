"""Cutting square patches out of a batch of images, and reading maps between their pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor


def cut_patches(images: Tensor, corners: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Patches (B, P, size, size) of images (B, H, W), and the corners at which they were cut.

    `corners` (B, P, 2) are whole-numbered floats: x and y of each patch's top-left pixel. A patch
    that would cross the border is moved inside.
    """
    batch, height, width = images.shape
    corners = corners.clamp(0, min(height, width) - size)
    x, y = corners.long().unbind(-1)
    first = torch.arange(0, batch * height * width, height * width, device=images.device)
    starts = (y * width).add_(x).add_(first[:, None]).view(-1, 1)
    rows = (starts + torch.arange(0, size * width, width, device=images.device)).view(-1)
    patches = images.reshape(-1).unfold(0, size, 1).index_select(0, rows)
    return patches.view(batch, -1, size, size), corners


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


def read_maps(maps: Tensor, positions: Tensor) -> Tensor:
    """Square maps (..., S, S) read bilinearly at positions (..., 2, N) in cells, x first."""
    size, count = maps.shape[-1], positions.shape[-1]
    grid = (positions * (2 / (size - 1))).sub_(1).view(-1, 1, 2, count).transpose(2, 3)
    values = F.grid_sample(
        maps.reshape(-1, 1, size, size), grid, padding_mode="border", align_corners=True
    )
    return values.view(*maps.shape[:-2], count)
