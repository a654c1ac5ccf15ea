"""Normalised cross-correlation (NCC) of a template with every window of a search patch.

Pixels and templates are small whole numbers, so every sum is exact in float32, in any order and in
TF32 too. That is what makes a clip's result independent of the clips that share its batch.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

# A window whose pixels vary by less than this standard deviation, in grey levels, fades to NCC 0.
_FLAT = 0.25
_TEMPLATE_NORM = 1024


def standardise(templates: Tensor) -> Tensor:
    """Flattened templates (..., K) with mean 0 and length 1; the dot product of two is their NCC."""
    centred = templates - templates.mean(-1, keepdim=True)
    length = torch.linalg.vector_norm(centred, dim=-1, keepdim=True)
    return centred.mul_(length.clamp_(min=_FLAT * templates.shape[-1] ** 0.5).reciprocal_())


def _window_sums(pixels: Tensor, size: int) -> Tensor:
    """The sum of each window of pixels (M, S, S), as (M, S - size + 1, S - size + 1)."""
    side = pixels.shape[-1]
    cells = side - size + 1
    band = pixels.new_ones(cells, side).triu_().tril_(size - 1)
    across = band @ pixels.view(-1, side).T
    return (band @ across.view(-1, side).T).view(cells, cells, -1).permute(2, 0, 1)


def ncc_maps(patches: Tensor, templates: Tensor) -> Tensor:
    """The NCC (B, P, C, C) of each template with every window of its patch.

    Args:
        patches: (B, P, S, S) uint8.
        templates: (B, P, K * K) from `standardise`, or mixtures of such. C is S - K + 1.

    A flat window or template gives 0.
    """
    area, side = templates.shape[-1], patches.shape[-1]
    size = round(area**0.5)
    pixels = patches.float().sub_(128).view(-1, side, side)
    kernels = (templates * _TEMPLATE_NORM).round_().view(-1, area)
    products = F.conv2d(pixels[None], kernels.view(-1, 1, size, size), groups=len(kernels))[0]
    sums = _window_sums(pixels, size).contiguous()
    squares = _window_sums(pixels.mul_(pixels), size).contiguous()

    mean = kernels.mean(-1)[:, None, None]
    energy = (kernels * kernels).sum(-1)[:, None, None].sub_(mean * mean * area).clamp_(min=1)
    products -= sums * mean
    variation = squares.sub_(sums.mul_(sums).div_(area)).clamp_(min=_FLAT**2 * area)
    maps = products.div_(variation.mul_(energy).sqrt_()).clamp_(-1, 1)
    return maps.view(*patches.shape[:2], *maps.shape[1:])
