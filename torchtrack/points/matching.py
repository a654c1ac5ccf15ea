"""Each point's particle filter on its NCC map, for the robust method."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchtrack.filtering import Draws, particle_step
from torchtrack.ops.patches import read_maps
from torchtrack.ops.sampling import central_normal

# The likelihood is exp(NCC / temperature). The temperature rises as the best NCC falls below 1.
TEMPERATURE, HEATING = 0.006, 0.1
# How far a point is expected to move in a frame, beyond the head's motion, in crop pixels.
MOTION = 3.0
# The proposal is this much wider than the map's posterior, and never narrower than this.
_WIDENING, _NARROWEST = 1.3, 0.5


class Match(NamedTuple):
    """Where each point's particles ended up, in cells of its map.

    Attributes:
        mean: (B, P, 2).
        covariance: (B, P, 2, 2).
        mismatch: (B, P, 1, 1), how far the map's best NCC is below 1.
        cloud: (B, P, 2, N), the resampled particles around their mean.
    """

    mean: Tensor
    covariance: Tensor
    mismatch: Tensor
    cloud: Tensor


class Matcher:
    """Filters particles on maps of `cells` by `cells`.

    The likelihood is far narrower than the motion, so particles drawn blindly would mostly be
    wasted. They are drawn around the map's own posterior instead, and weighted for that.
    """

    def __init__(self, cells: int, device: torch.device) -> None:
        self._cells = torch.arange(float(cells), device=device)
        self._first, self._last = self._cells[0], self._cells[-1]

    def __call__(self, maps: Tensor, expected: Tensor, cloud: Tensor, draws: Draws) -> Match:
        """Advance the particles `expected` (B, P, 2) + `cloud` by the maps (B, P, C, C)."""
        expected = expected.unsqueeze(-1)
        mismatch = (1 - maps.amax((2, 3), keepdim=True)).clamp_(min=0)
        scores = maps / (mismatch * HEATING).add_(TEMPERATURE)
        centre, scale = self._guide(scores, expected)

        def weigh(particles: Tensor) -> Tensor:
            drawn = (particles - centre).div_(scale).square_()
            moved = (particles - expected).sub_(cloud).div_(MOTION).square_()
            x, y = drawn.sub_(moved).unbind(2)
            return read_maps(scores, particles, mode="bicubic").add_((x + y).mul_(0.5))

        posterior = particle_step(
            lambda uniform: central_normal(centre, scale, self._first, self._last, uniform),
            weigh,
            draws,
        )
        mean = posterior.mean.unsqueeze(-1)
        offsets = posterior.proposed - mean
        weighted = offsets * posterior.weights.unsqueeze(2)
        covariance = (weighted.unsqueeze(2) * offsets.unsqueeze(3)).sum(-1)
        return Match(posterior.mean, covariance, mismatch, posterior.particles.sub_(mean))

    def _guide(self, scores: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
        """The proposal's centre and scale (B, P, 2, 1), from the posterior over whole cells."""
        near_x, near_y = (self._cells - expected).square_().mul_(-0.5 / MOTION**2).split(1, 2)
        grid = (scores + near_x).add_(near_y.mT).flatten(2).softmax(-1).view_as(scores)
        marginals = torch.stack([grid.sum(2), grid.sum(3)], 2)
        centre = (marginals * self._cells).sum(-1, keepdim=True)
        variance = (self._cells - centre).square_().mul_(marginals).sum(-1, keepdim=True)
        return centre, variance.mul_(_WIDENING**2).add_(_NARROWEST**2).sqrt_()


def invert_symmetric(matrices: Tensor, identity: Tensor) -> Tensor:
    """The inverses of symmetric matrices (B, P, 2, 2)."""
    a, b, _, d = matrices.view(*matrices.shape[:2], 4, 1, 1).unbind(2)
    return ((a + d) * identity).sub_(matrices).div_((a * d).sub_(b * b))
