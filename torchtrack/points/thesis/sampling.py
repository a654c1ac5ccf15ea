"""Drawing one stage's points: inside their bounds (3.3 to 3.25), or by rejection (3.2)."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchtrack.config import PointConfig
from torchtrack.filtering import Draws, Posterior, inherit, particle_step
from torchtrack.ops import sampling
from torchtrack.ops.patches import read_maps
from torchtrack.ops.poses import EYE_DISTANCE
from torchtrack.points.thesis.bounds import FAR
from torchtrack.points.thesis.stages import Stage

# The thesis's pixels are those of CK+, where the outer eye corners are about 140 apart.
_PIXEL = EYE_DISTANCE / 140
REACH = round(20 * _PIXEL)
SMALLEST_SCALE = 2 * _PIXEL
TEMPERATURE = 0.05
# A look-ahead factor of 0, or a rejection, counts as this: some particle always survives.
SMALLEST_FACTOR = 1e-18
_PROPOSALS = {
    "normal": (sampling.truncated_normal, sampling.normal_mass),
    "triangular": (sampling.truncated_triangular, sampling.triangular_mass),
}


class Scene(NamedTuple):
    """One frame's evidence. Each has a row per clip and point.

    Attributes:
        maps: |NCC| (B, P, C, C).
        origin: Where each map's first cell lies (B, P, 2).
        lower: The least coordinates to draw: the map's edge, or the blob's.
        upper: The greatest.
        neutral: The first frame's points.
        previous: The previous frame's particles (B, P, 2, N).
    """

    maps: Tensor
    origin: Tensor
    lower: Tensor
    upper: Tensor
    neutral: Tensor
    previous: Tensor


class Sampler:
    """Draws a stage's G groups of M points. Within it, tensors are (B, G, M, 2, N)."""

    def __init__(self, stage: Stage, config: PointConfig) -> None:
        self.stage, self._config = stage, config
        self.draw, self._mass = _PROPOSALS[config.proposal]

    def __call__(
        self, scene: Scene, means: Tensor, limits: Tensor, draws: Draws
    ) -> tuple[Tensor, Tensor]:
        """The stage's means (B, G * M, 2) and particles (B, G * M, 2, N)."""
        stage = self.stage
        shape = (stage.groups, stage.size)
        scene = Scene(*(part[:, stage.span].unflatten(1, shape) for part in scene))
        draws = Draws(*(part[:, stage.span].unflatten(1, shape) for part in draws))
        low, high = stage.offsets(means, limits)
        if not self._config.bounds:
            low, high = torch.full_like(low, -FAR), torch.full_like(high, FAR)
        if self._config.sampling == "reject":
            mean, particles = self._reject(scene, low, high, draws)
        elif stage.size == 1:
            mean, particles = self._single(scene, low, high, draws)
        else:
            mean, particles = self._ordered(scene, low, high, draws)
        return mean.flatten(1, 2), particles.flatten(1, 2)

    def _scale(self, previous: Tensor, neutral: Tensor) -> Tensor:
        if self._config.proposal == "triangular":
            return torch.full_like(previous, REACH)
        return (previous - neutral).abs_().clamp_(min=SMALLEST_SCALE)

    @staticmethod
    def _log_likelihood(scene: Scene, particles: Tensor) -> Tensor:
        """Equation 2.2, less its constant."""
        return read_maps(scene.maps, particles - scene.origin[..., None]).div_(TEMPERATURE)

    def _single(self, scene: Scene, low: Tensor, high: Tensor, draws: Draws) -> tuple[Tensor, ...]:
        """Points bounded by earlier points' means alone: 3.16 and 3.21 to 3.25."""
        lower, upper = (
            end[:, :, 0].clamp(scene.lower, scene.upper)[..., None] for end in (low, high)
        )
        scale = self._scale(scene.previous, scene.neutral[..., None])
        posterior = particle_step(
            lambda uniform: self.draw(scene.previous, scale, lower, upper, uniform),
            lambda particles: self._log_likelihood(scene, particles),
            draws,
        )
        return posterior.mean, posterior.particles

    def _reject(self, scene: Scene, low: Tensor, high: Tensor, draws: Draws) -> tuple[Tensor, ...]:
        """Equation 3.2: a group's points are drawn together, and discarded if out of bounds."""
        scale = self._scale(scene.previous, scene.neutral[..., None])
        edge = scene.origin[..., None]

        def weigh(flat: Tensor) -> Tensor:
            points = flat.view_as(scale)
            offset = points[:, :, None] - self.stage.slopes[..., None] * points[:, :, :, None]
            broken = ((offset < low[..., None]) | (offset > high[..., None])).flatten(2, 4).any(2)
            stray = (points < scene.lower[..., None]) | (points > scene.upper[..., None])
            broken |= stray.flatten(2, 3).any(2)
            return self._log_likelihood(scene, points).sum(2) - broken * 1e3

        posterior = particle_step(
            lambda u: self.draw(scene.previous, scale, edge, edge + 2 * REACH, u).flatten(2, 3),
            weigh,
            Draws(draws.uniform, draws.picks[:, :, 0]),
        )
        return posterior.mean.view_as(scene.origin), posterior.particles.view_as(scale)

    def _ordered(self, scene: Scene, low: Tensor, high: Tensor, draws: Draws) -> tuple[Tensor, ...]:
        """Equations 3.3 to 3.8 and 3.17 to 3.20: each particle draws its points in its own order.

        Here dimension 2 counts a particle's steps, not the group's points.
        """
        stage, previous = self.stage, scene.previous
        size, count = stage.size, previous.shape[-1]

        def dealt(values: Tensor) -> Tensor:
            """Values (B, G, M, 2) of the points, as (B, G, M, 2, N) of each particle's steps."""
            return (
                values[..., None]
                .expand_as(previous)
                .gather(2, order[:, :, :, None].expand_as(previous))
            )

        order = stage.orders.expand(*previous.shape[:2], size, count)
        centre = previous.gather(2, order[:, :, :, None].expand_as(previous))
        neutral = dealt(scene.neutral)
        scale = self._scale(centre, neutral)
        # A box around the previous position; for the later eye corners, around the neutral one.
        box = torch.cat([centre[:, :, :1], neutral[:, :, 1:]], 2) if size > 2 else centre
        reach = REACH if self._config.bounds else FAR
        floor, ceiling = dealt(scene.lower), dealt(scene.upper)
        lower, upper = (box - reach).clamp_(floor, ceiling), (box + reach).clamp_(floor, ceiling)
        # What is known of each step before it: the first is also weighed by its mass near neutral.
        near = neutral[:, :, 0]
        factor = self._mass(centre[:, :, 0], scale[:, :, 0], near - reach, near + reach).prod(2)

        # The maps of a group are stacked, so that a particle reads its own by an offset in y.
        cells = scene.maps.shape[-1]
        stacked = scene.maps.flatten(2, 3)
        rows = torch.arange(size, device=order.device)[:, None] * cells
        shift = dealt(scene.origin - torch.cat([rows * 0, rows], 1))
        ahead = torch.stack([centre, scale, lower, upper, floor, ceiling, shift], 3)
        pairs = torch.stack([stage.slopes.expand_as(low), low, high], 2).flatten(3, 4)
        drawn = previous[:, :, :0]
        for step in range(size):
            posterior, ahead = self._draw_next(
                ahead,
                order[:, :, step:],
                pairs,
                stacked,
                factor,
                Draws(*(d[:, :, step] for d in draws)),
            )
            factor = torch.ones_like(factor)
            drawn = torch.cat([drawn, posterior.proposed[:, :, None]], 2)
            last = drawn, order
            order = inherit(order, posterior.ancestors)
            drawn = inherit(drawn.flatten(2, 3), posterior.ancestors).view_as(drawn)

        def by_point(values: Tensor, order: Tensor) -> Tensor:
            return values.scatter(2, order[:, :, :, None].expand_as(values), values)

        mean = (by_point(*last) * posterior.weights[:, :, None, None]).sum(-1)
        return mean, by_point(drawn, order)

    def _draw_next(
        self,
        ahead: Tensor,
        order: Tensor,
        pairs: Tensor,
        maps: Tensor,
        factor: Tensor,
        draws: Draws,
    ) -> tuple[Posterior, Tensor]:
        """Draw the first of the steps `ahead` (B, G, S, 7, 2, N), and narrow the others' bounds."""
        centre, scale, lower, upper, _, _, shift = ahead[:, :, 0].unbind(2)
        rest = ahead[:, :, 1:]
        batch, groups, later, _, _, count = rest.shape

        def weigh(point: Tensor) -> Tensor:
            look_ahead = factor
            if later:
                which = (order[:, :, :1] * self.stage.size + order[:, :, 1:])[:, :, None, :, None]
                slope, low, high = (
                    pairs[..., None]
                    .expand(-1, -1, -1, -1, -1, count)
                    .gather(3, which.expand(batch, groups, 3, later, 2, count))
                    .unbind(2)
                )
                base = slope * point[:, :, None]
                low, high = low + base, high + base
                centres, scales, lowers, uppers, floor, ceiling, _ = rest.unbind(3)
                look_ahead = factor * self._mass(centres, scales, low, high).flatten(2, 3).prod(2)
                lowers.clamp_(min=low.clamp_(floor, ceiling))
                uppers.clamp_(max=high.clamp_(floor, ceiling))
            likelihood = read_maps(maps, point - shift).div_(TEMPERATURE)
            return likelihood.add_(look_ahead.clamp(min=SMALLEST_FACTOR).log_())

        posterior = particle_step(
            lambda uniform: self.draw(centre, scale, lower, upper, uniform), weigh, draws
        )
        return posterior, inherit(rest.flatten(2, 4), posterior.ancestors).view_as(rest)
