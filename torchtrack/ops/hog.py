"""The 36-value histogram of oriented gradients (HOG) of Choudhary, Tulyakov and Govindaraju.

A box has 2x2 overlapping cells of 9 signed orientations. Its Gaussian window and its spatial votes
are separable, so once a patch's orientation maps exist, all its boxes take two matrix products.
Votes and weights are whole numbers, and their sums stay below 2**24. So those products are exact in
float32, in any order, and a descriptor does not depend on what shares its batch.
"""

import math

import torch
from torch import Tensor

from torchtrack.ops.arguments import Numbers, as_floats, grey_levels

ORIENTATIONS = 9
HOG_LENGTH = 4 * ORIENTATIONS
# The epsilon of equation 7, as a mean gradient in grey levels.
EPSILON = 0.5
# What a cell's weights add up to along one axis.
_CELL_WEIGHT = 256


def orientation_maps(patches: Tensor) -> Tensor:
    """Each inner pixel's gradient, shared between its two nearest bins: (..., W - 2, 9, H - 2)."""
    pixels = patches.mT.contiguous().float()
    across = pixels[..., 2:, None, 1:-1] - pixels[..., :-2, None, 1:-1]
    down = pixels[..., 1:-1, None, 2:] - pixels[..., 1:-1, None, :-2]
    magnitude = (across * across).add_(down * down).sqrt_()
    # This is atan2, whose own last bit on the CPU depends on a value's place in its tensor.
    angle = across.div_(magnitude.clamp(min=1)).acos_().copysign_(down)
    position = angle.mul_(ORIENTATIONS / (2 * math.pi)).add_(ORIENTATIONS * 1.5 - 0.5)
    below = position.floor()
    upper = position.sub_(below).mul_(magnitude).round_()
    bins = torch.cat([below, below + 1], -2)
    bins = bins.sub_((bins + 0.5).div_(ORIENTATIONS).floor_().mul_(ORIENTATIONS)).long()
    votes = torch.cat([magnitude.round_().sub_(upper), upper], -2)
    maps = votes.new_zeros(*votes.shape[:-2], ORIENTATIONS, votes.shape[-1])
    return maps.scatter_(-2, bins, votes)


def _cell_weights(centres: Tensor, sizes: Tensor, count: int) -> Tensor:
    """Along one axis, each inner pixel's weight (..., N, 2, count) in a box's two cells."""
    pixels = torch.arange(1.0, count + 1, device=centres.device)
    half = sizes[..., None, None] * 0.5
    offsets = pixels - centres[..., None, None]
    covered = ((half + 0.5) - offsets.abs()).clamp_(0, 1)
    # From here on the box runs from -1 to 1, with its cells' centres at -1/2 and 1/2.
    offsets /= half
    window = (offsets * offsets).clamp_(max=16).mul_(-0.5).exp_().mul_(covered)
    cells = torch.arange(-0.5, 1, device=centres.device)[:, None]
    weights = (offsets - cells).abs_().neg_().add_(1).clamp_(min=0).mul_(window)
    total = weights.sum(-1, keepdim=True).clamp_(min=1e-3).div_(_CELL_WEIGHT)
    return weights.div_(total).round_()


def hog_from_maps(maps: Tensor, boxes: Tensor) -> Tensor:
    """`hog` from `orientation_maps`, for patches that are looked at more than once."""
    x, y, width, height = boxes.unbind(-2)
    columns = _cell_weights(x, width, maps.shape[-3])
    rows = _cell_weights(y, height, maps.shape[-1])
    # Across first: patches are wider than tall, so this leaves the least.
    strips = columns.flatten(-3, -2) @ maps.flatten(-2)
    sums = rows @ strips.view(*x.shape, 2 * ORIENTATIONS, -1).mT
    sums = sums.unflatten(-1, (2, ORIENTATIONS)).mT.flatten(-3)
    length = (sums * sums).sum(-1, keepdim=True).add_((EPSILON * _CELL_WEIGHT**2) ** 2).sqrt_()
    return sums.div_(length)


def hog(patches: Tensor, boxes: Numbers) -> Tensor:
    """The descriptors (..., N, 36) of N boxes in each patch, by cell row, orientation, cell column.

    Args:
        patches: (..., H, W). The outermost pixels only lend their gradient.
        boxes: (..., 4, N): centre x, centre y, width and height, in the patch's pixels. Whatever
            part of a box lies outside its patch is ignored.

    >>> ramp = torch.arange(0, 100, 10, dtype=torch.uint8).expand(10, 10)
    >>> hog(ramp, [[4.5], [4.5], [8], [8]]).view(2, 9, 2)[0, :, 0].round(decimals=2)
    tensor([0.0000, 0.0000, 0.0000, 0.0000, 0.5000, 0.0000, 0.0000, 0.0000, 0.0000])
    """
    [boxes] = as_floats(boxes, device=patches.device)
    return hog_from_maps(orientation_maps(grey_levels(patches)), boxes.float())
