"""Cutting patches out of a batch of images, and reading maps between their pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtrack.errors import InputError
from torchtrack.ops.arguments import Numbers, as_floats


def cut_patches(
    images: Tensor, corners: Numbers, size: int, rows: int | None = None
) -> tuple[Tensor, Tensor]:
    """Patches (B, P, rows or size, size) of images (B, H, W), and the corners that they got.

    `corners` (B, P, 2) are x and y of each patch's top-left pixel, and are rounded down. A patch
    that would cross the border is moved inside.

    >>> patches, corners = cut_patches(torch.arange(12).view(1, 3, 4), [[[9, 0]]], 2)
    >>> patches.tolist(), corners.tolist()
    ([[[[2, 3], [6, 7]]]], [[[2.0, 0.0]]])
    """
    [corners] = as_floats(corners, device=images.device)
    rows = rows or size
    if images.ndim != 3 or corners.ndim != 3 or corners.shape[::2] != (len(images), 2):
        raise InputError(
            "expected grey images (B, H, W) and positions (B, P, 2); "
            f"got {tuple(images.shape)} and {tuple(corners.shape)}"
        )
    batch, height, width = images.shape
    last = width - size, height - rows
    if min(last) < 0:
        raise InputError(f"a patch of {size}x{rows} does not fit in images of {width}x{height}")
    corners = corners.nan_to_num().floor_().clamp_(0, max(last))
    if last[0] != last[1]:
        corners[..., last.index(min(last))].clamp_(max=min(last))
    x, y = corners.long().chunk(2, -1)
    lines = torch.arange(0, images.numel(), width, device=images.device)
    starts = (lines.as_strided((batch, 1, rows), (height, 0, 1)) + x.add(y, alpha=width)).flatten()
    patches = images.reshape(-1).unfold(0, size, 1).index_select(0, starts)
    return patches.view(batch, -1, rows, size), corners


def cut_centred(images: Tensor, centres: Numbers, size: int) -> Tensor:
    """Float patches (B, P, size * size) around `centres` (B, P, 2), interpolated bilinearly.

    Positions are rounded to 1/64 pixel, which makes the arithmetic on 8-bit images exact. A patch
    that would cross the border is moved inside.
    """
    [centres] = as_floats(centres, device=images.device)
    wanted = centres.float() - (size - 1) / 2
    patches, corners = cut_patches(images, wanted, size + 1)
    right, down = (wanted - corners).clamp_(0, 1).mul_(64).round_().div_(64).chunk(2, -1)
    # Shifting the flattened patch keeps the loops long; the column that wraps is dropped after.
    flat = patches.flatten(2).float()
    flat = torch.lerp(flat[..., :-1], flat[..., 1:], right)
    flat = torch.lerp(flat[..., : -size - 1], flat[..., size + 1 :], down)
    return flat.unfold(2, size, size + 1).flatten(2)


def read_maps(maps: Numbers, positions: Numbers, *, mode: str = "bilinear") -> Tensor:
    """Maps (..., H, W), interpolated at positions (..., 2, N) in cells, x first.

    Beyond a map, its edge continues. `mode` is `bilinear`, `bicubic` or `nearest`.

    >>> read_maps([[0, 10], [20, 30]], [[0.5, 9], [0, 1]]).tolist()
    [5.0, 30.0]
    """
    maps, positions = as_floats(maps, positions)
    if positions.shape[:-1] != (*maps.shape[:-2], 2):
        raise InputError(
            "expected maps (..., H, W) and positions (..., 2, N); "
            f"got {tuple(maps.shape)} and {tuple(positions.shape)}"
        )
    height, width, count = *maps.shape[-2:], positions.shape[-1]
    grid = positions.to(maps.dtype) * (2 / max(width - 1, 1))
    if height != width:
        grid[..., 1, :] *= max(width - 1, 1) / max(height - 1, 1)
    grid = grid.sub_(1).reshape(-1, 1, 2, count).transpose(2, 3)
    values = F.grid_sample(
        maps.reshape(-1, 1, height, width), grid, mode, padding_mode="border", align_corners=True
    )
    return values.view(*maps.shape[:-2], count)
