"""Each point's particle filter on its NCC map, for the robust method."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchtrack.filtering import Draws, particle_step
from torchtrack.ops.patches import read_maps
from torchtrack.ops.sampling import central_normal
from torchtrack.points.shape import K

TEMPERATURE = K("TEMP", 0.025)
# How far a point is expected to move in a frame, beyond the head's motion, in crop pixels.
MOTION = K("MOTION", 3.0)
# The proposal is this much wider than the map's posterior, and never narrower than this.
_WIDENING, _NARROWEST = K("WIDE", 1.3), K("NARROW", 0.5)


class Match(NamedTuple):
    """Where each point's particles ended up, in cells of its map.

    Attributes:
        mean: (B, P, 2).
        covariance: (B, P, 2, 2).
        peak: (B, P), the map's best NCC.
        cloud: (B, P, 2, N), the resampled particles around their mean.
    """

    mean: Tensor
    covariance: Tensor
    peak: Tensor
    cloud: Tensor


def match(maps: Tensor, expected: Tensor, cloud: Tensor, draws: Draws) -> Match:
    """Filter the particles `expected` (B, P, 2) + `cloud` on NCC maps (B, P, C, C).

    The likelihood is far narrower than the motion, so particles drawn blindly would mostly be
    wasted. They are drawn around the map's own posterior instead, and weighted for that.
    """
    cells = torch.arange(maps.shape[-1], device=maps.device, dtype=maps.dtype)
    expected = expected[..., None]
    near_x, near_y = (cells - expected).square_().mul_(-0.5 / MOTION**2).unbind(2)
    scores = maps / TEMPERATURE
    grid = (scores + near_x[..., None, :]).add_(near_y[..., None]).flatten(2).softmax(-1)
    grid = grid.view_as(maps)
    marginals = torch.stack([grid.sum(2), grid.sum(3)], 2)
    centre = (marginals * cells).sum(-1, keepdim=True)
    variance = (cells - centre).square_().mul_(marginals).sum(-1, keepdim=True)
    scale = variance.mul_(_WIDENING**2).add_(_NARROWEST**2).sqrt_()

    def weigh(particles: Tensor) -> Tensor:
        drawn = (particles - centre).div_(scale).square_()
        moved = (particles - expected).sub_(cloud).div_(MOTION).square_()
        x, y = drawn.sub_(moved).unbind(2)
        return (x + y).mul_(0.5).add_(read_maps(scores, particles))

    posterior = particle_step(
        lambda uniform: central_normal(centre, scale, cells[0], cells[-1], uniform), weigh, draws
    )
    mean = posterior.mean[..., None]
    offsets = posterior.proposed - mean
    weighted = offsets * posterior.weights[:, :, None]
    covariance = (weighted[:, :, None] * offsets[:, :, :, None]).sum(-1)
    return Match(posterior.mean, covariance, maps.amax((2, 3)), posterior.particles.sub_(mean))
