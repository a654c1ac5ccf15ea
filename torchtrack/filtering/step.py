"""Propose, weigh, estimate, resample."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from torchtrack.errors import InputError
from torchtrack.filtering.noise import Draws
from torchtrack.ops.resampling import normalise, resample


class Posterior(NamedTuple):
    """What one step of a batch of filters found. Particles are (..., D, N).

    Attributes:
        proposed: The particles as drawn.
        weights: Theirs (..., N), which sum to 1.
        mean: Their weighted mean (..., D).
        ancestors: Which of them (..., N) each resampled particle copies.
        particles: The resampled particles, of equal weight.
    """

    proposed: Tensor
    weights: Tensor
    mean: Tensor
    ancestors: Tensor
    particles: Tensor


def inherit(values: Tensor, ancestors: Tensor) -> Tensor:
    """Values (..., D, N) that belong to the particles, carried through their resampling."""
    return values.gather(-1, ancestors.unsqueeze(-2).expand_as(values))


def particle_step(
    propose: Callable[[Tensor], Tensor], weigh: Callable[[Tensor], Tensor], draws: Draws
) -> Posterior:
    """Advance any number of independent particle filters by one observation.

    Args:
        propose: Turns uniform noise (..., D, N) into particles of the same shape.
        weigh: Gives the particles' log weights (..., N), up to a constant for each filter.
        draws: The noise.
    """
    proposed = propose(draws.uniform)
    weights = normalise(weigh(proposed))
    if weights.shape[:-1] != proposed.shape[:-2]:
        raise InputError(
            f"expected a log weight (..., N) for each particle of {tuple(proposed.shape)}, "
            f"which is (..., D, N); got {tuple(weights.shape)}"
        )
    mean = (proposed * weights.unsqueeze(-2)).sum(-1)
    ancestors = resample(weights, draws.picks)
    return Posterior(proposed, weights, mean, ancestors, inherit(proposed, ancestors))
