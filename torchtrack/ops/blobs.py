"""Adaptive thresholding and connected components, with fixed shapes and a fixed number of steps."""

import torch
from torch import Tensor

from torchtrack.ops.arguments import grey_levels
from torchtrack.ops.ncc import window_sums


def dark_pixels(patches: Tensor, *, block: int, margin: float) -> Tensor:
    """Which pixels of patches (..., H, W) are `margin` grey levels below their block's mean.

    `block` is odd. The result loses `block // 2` pixels on each side, where the block does not fit.
    """
    pixels, half = grey_levels(patches), block // 2
    sums = window_sums(pixels.reshape(-1, *pixels.shape[-2:]).contiguous(), block)
    inner = pixels[..., half : pixels.shape[-2] - half, half : pixels.shape[-1] - half]
    return (inner + margin).mul_(block**2) < sums.reshape(inner.shape)


def label_blobs(masks: Tensor, *, sweeps: int) -> Tensor:
    """Labels (M, H, W) for the 4-connected blobs of masks (M, H, W): 0 outside, else 1 to H * W.

    Each sweep spreads the greatest label along every row's runs, then every column's. A blob is
    whole once the sweeps cover the bends of its longest inner path; until then it is in pieces.
    """
    count, height, width = masks.shape
    outside = ~masks
    rows = torch.arange(height, device=masks.device)[:, None] * width
    columns = torch.arange(width, device=masks.device)
    # The pixels of a run share a number, and all pixels outside share 0.
    along_rows = (outside.cumsum(2).add_(rows + 1) * masks).flatten(1)
    along_columns = (outside.cumsum(1).add_(columns * height + 1) * masks).flatten(1)
    labels = along_rows
    for runs in [along_columns, *[along_rows, along_columns] * (sweeps - 1)]:
        greatest = labels.new_zeros(count, height * width + 1)
        labels = greatest.scatter_reduce_(1, runs, labels, "amax").gather(1, runs)
    return labels.view_as(masks)


def largest_blob(labels: Tensor) -> Tensor:
    """The mask (M, H, W) of each image's largest blob; empty if it has none."""
    flat = labels.flatten(1)
    areas = flat.new_zeros(len(flat), flat.shape[1] + 1).scatter_add_(1, flat, flat.clamp(max=1))
    return labels == areas.argmax(1).clamp_(min=1)[:, None, None]


def spanning_blobs(labels: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """The mask of the blobs that reach both the columns `first` and `last`, each (M, W) bool."""
    flat = labels.flatten(1)
    spans = flat.new_ones(len(flat), flat.shape[1] + 1, dtype=torch.bool)
    for columns in (first, last):
        spans &= torch.zeros_like(spans).scatter_(1, (labels * columns[:, None]).flatten(1), True)
    spans[:, 0] = False
    return spans.gather(1, flat).view_as(labels)


def extents(masks: Tensor) -> tuple[Tensor, Tensor]:
    """The least and the greatest (x, y) in masks (M, H, W). For an empty one they cross."""
    lows, highs = [], []
    for axis in (1, 2):
        filled = masks.view(torch.uint8).amax(axis).float()
        size = filled.shape[1]
        places = torch.arange(1, size + 1, device=masks.device)
        lows.append(size - (filled * places.flip(0)).amax(1))
        highs.append((filled * places).amax(1) - 1)
    return torch.stack(lows, 1), torch.stack(highs, 1)
