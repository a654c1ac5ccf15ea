"""Normalised cross-correlation (NCC) of a template with every window of a search patch.

Pixels and templates are small whole numbers, so every sum is exact in float32, in any order. That
makes a clip's result independent of the clips that share its batch, and of the algorithm used.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtrack import kernels as cuda_kernels

# A window whose pixels vary by less than this standard deviation, in grey levels, fades to NCC 0.
_FLAT = 0.25
_TEMPLATE_NORM = 1024.0
# Beyond this size, or below this count, a grouped convolution is slower than a matrix product.
_LARGEST_CONVOLVED, _FEWEST_CONVOLVED = 16, 32


def standardise(templates: Tensor) -> Tensor:
    """Flattened templates (..., K) with mean 0 and length 1: a dot product is then an NCC."""
    centred = templates - templates.sum(-1, keepdim=True).div_(templates.shape[-1])
    length = torch.linalg.vector_norm(centred, dim=-1, keepdim=True)
    return centred.div_(length.clamp_(min=_FLAT * templates.shape[-1] ** 0.5))


def window_sums(pixels: Tensor, size: int) -> Tensor:
    """The sum of each square window of pixels (M, H, W), as (M, H - size + 1, W - size + 1)."""
    count, height, width = pixels.shape
    longest = max(height, width)
    band = pixels.new_ones(longest - size + 1, longest).triu_().tril_(size - 1)
    rows, columns = height - size + 1, width - size + 1
    across = F.linear(band[:columns, :width], pixels.view(-1, width))
    down = F.linear(band[:rows, :height], across.view(-1, height))
    return down.view(rows, columns, count).permute(2, 0, 1)


def _products(pixels: Tensor, kernels: Tensor) -> Tensor:
    count, side, size = len(pixels), pixels.shape[-1], kernels.shape[-1]
    if size <= _LARGEST_CONVOLVED and count >= _FEWEST_CONVOLVED:
        return F.conv2d(pixels[None], kernels[:, None], groups=count)[0]
    # Each kernel column against each column of pixels, then summed along the diagonals. Whole rows
    # are taken, which keeps the loops long; the cells that wrap are dropped at the end.
    cells = side - size + 1
    plane = side * cells
    by_column = torch.bmm(kernels.mT, pixels.flatten(1).unfold(1, plane, side).contiguous())
    diagonals = by_column.as_strided((count, size, plane - size + 1), (size * plane, plane + 1, 1))
    return diagonals.sum(1).unfold(1, cells, side)


def _moments(patches: Tensor, kernels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each window (M, C, C) of patches less 128: its sums of products, pixels and squares."""
    if cuda_kernels.run_on(patches.device):
        from torchtrack.kernels.ncc import moments

        return moments(patches, kernels)
    pixels, size = patches.float().sub_(128), kernels.shape[-1]
    sums, squares = window_sums(pixels, size), window_sums(pixels * pixels, size)
    return _products(pixels, kernels), sums, squares


def ncc_maps(patches: Tensor, templates: Tensor) -> Tensor:
    """The NCC (B, P, C, C) of each template with every window of its patch.

    Args:
        patches: (B, P, S, S) uint8.
        templates: (B, P, K * K) from `standardise`, or mixtures of such. C is S - K + 1.

    A flat window or template gives 0.
    """
    area = templates.shape[-1]
    size = math.isqrt(area)
    kernels = (templates * _TEMPLATE_NORM).round_().view(-1, area)
    # The middle pixel takes up what rounding has added, so that the sum is 0 again.
    kernels[:, area // 2].sub_(kernels.sum(1))
    length = torch.linalg.vector_norm(kernels, dim=1).clamp_(min=1).view(-1, 1, 1)
    products, sums, squares = _moments(patches.flatten(0, 1), kernels.view(-1, size, size))
    spread = (squares - sums.square().div_(area)).clamp_(min=_FLAT**2 * area).sqrt_().mul_(length)
    return (products / spread).unflatten(0, patches.shape[:2])
