"""Normalised cross-correlation (NCC) of a template with every window of a search patch.

8-bit pixels and rounded templates are small whole numbers, so every sum is exact in float32, in any
order. That makes a row's result independent of its batch, and of the algorithm used. Other pixels,
and large templates, are summed in float64.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtrack import kernels as cuda_kernels
from torchtrack.errors import InputError
from torchtrack.ops.arguments import UNIT_WHITE, Numbers, as_floats

# A window whose pixels vary by less than this standard deviation, in grey levels, fades to NCC 0.
_FLAT = 0.25
_TEMPLATE_NORM = 1024.0
# Beyond this size, a window's sum of squares may pass 2**24.
_LARGEST_EXACT = 32
# Beyond this size, or below this count, a grouped convolution is slower than a matrix product.
_LARGEST_CONVOLVED, _FEWEST_CONVOLVED = 20, 20


def standardise(templates: Numbers) -> Tensor:
    """Flattened templates (..., K) with mean 0 and length 1: a dot product is then an NCC.

    One that varies by less than a quarter of a grey level fades to length 0.
    """
    [templates] = as_floats(templates)
    area = templates.shape[-1]
    mean = templates.sum(-1, keepdim=True).div_(area)
    centred = templates - mean
    flat = _FLAT * area**0.5
    shortest = mean.gt_(UNIT_WHITE).mul_(flat).clamp_(min=flat / 255)
    length = torch.linalg.vector_norm(centred, dim=-1, keepdim=True)
    return centred.div_(length.clamp_(min=shortest))


def window_sums(pixels: Tensor, size: int) -> Tensor:
    """The sum of each square window of pixels (M, H, W), as (M, H - size + 1, W - size + 1)."""
    count, height, width = pixels.shape
    longest = max(height, width)
    band = pixels.new_ones(longest - size + 1, longest).triu_().tril_(size - 1)
    rows, columns = height - size + 1, width - size + 1
    bands = (band, band) if height == width else (band[:columns, :width], band[:rows, :height])
    down = F.linear(bands[1], F.linear(bands[0], pixels.view(-1, width)).view(-1, height))
    return down.view(rows, columns, count).permute(2, 0, 1)


def _products(pixels: Tensor, kernels: Tensor) -> Tensor:
    (count, height, width), size = pixels.shape, kernels.shape[-1]
    if size <= _LARGEST_CONVOLVED and count >= _FEWEST_CONVOLVED and pixels.dtype == torch.float32:
        return F.conv2d(pixels[None], kernels[:, None], groups=count)[0]
    # Each kernel column against each column of pixels, then summed along the diagonals. Whole rows
    # are taken, which keeps the loops long; the cells that wrap are dropped at the end.
    plane = width * (height - size + 1)
    by_column = torch.bmm(kernels.mT, pixels.flatten(1).unfold(1, plane, width).contiguous())
    diagonals = by_column.as_strided((count, size, plane - size + 1), (size * plane, plane + 1, 1))
    return diagonals.sum(1).unfold(1, width - size + 1, width)


def _moments(patches: Tensor, kernels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each window (M, R, C) of patches less 128: its sums of products, pixels and squares."""
    (_, height, width), size = patches.shape, kernels.shape[-1]
    if patches.dtype != torch.uint8:  # of any range: the largest value is taken for white
        patches, kernels = patches.double(), kernels.double()
        patches = patches * (255 / patches.abs().amax((1, 2), keepdim=True).clamp_(min=1e-30))
    elif size > _LARGEST_EXACT:
        kernels = kernels.double()
    elif cuda_kernels.run_on(patches.device) and height == width:
        from torchtrack.kernels.ncc import moments

        return moments(patches, kernels)
    pixels = patches.to(kernels.dtype).sub_(128)
    products, sums = _products(pixels, kernels), window_sums(pixels, size)
    return products, sums, window_sums(pixels.mul_(pixels), size)


def _kernels(templates: Tensor) -> Tensor:
    """Templates (M, K) as whole numbers that add up to 0, with a length of about 1024."""
    area = templates.shape[1]
    kernels = F.layer_norm(templates, (area,), eps=1e-9).mul_(_TEMPLATE_NORM / area**0.5).round_()
    # The middle pixel takes up what rounding has added.
    kernels.select(1, area // 2).sub_(kernels.sum(1))
    return kernels


def ncc_maps(patches: Tensor, templates: Numbers) -> Tensor:
    """The NCC (..., H - K + 1, W - K + 1) of each template with every window of its patch.

    Args:
        patches: (..., H, W), fastest as uint8. Other types may have any range.
        templates: (..., K * K) or (..., K, K), of any range, standardised or not.

    A flat window or template gives 0.

    >>> patch = torch.rand(9, 12, generator=torch.Generator().manual_seed(0))
    >>> round(float(ncc_maps(patch, patch[2:7, 4:9])[2, 4]), 3)
    1.0
    """
    [templates] = as_floats(templates, device=patches.device)
    leading, shape = patches.shape[:-2], patches.shape[-2:]
    size = math.isqrt(math.prod(templates.shape[len(leading) :]))
    area = size * size
    if templates.shape not in ((*leading, area), (*leading, size, size)) or size > min(shape):
        raise InputError(
            "expected patches (..., H, W) and templates (..., K * K) or (..., K, K) that fit in "
            f"them; got {tuple(patches.shape)} and {tuple(templates.shape)}"
        )
    kernels = _kernels(templates.float().reshape(-1, area))
    length = torch.linalg.vector_norm(kernels, dim=1).clamp_(min=1).view(-1, 1, 1)
    patches = patches.contiguous().view(-1, *shape)
    products, sums, squares = _moments(patches, kernels.view(-1, size, size))
    spread = squares.sub_(sums.mul_(sums).div_(area)).clamp_(min=_FLAT**2 * area).sqrt_()
    maps = products / spread.mul_(length)
    return maps.float().view(*leading, *maps.shape[1:])
