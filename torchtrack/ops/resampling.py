"""Weights and resampling. The particles are the last dimension."""

import torch
from torch import Tensor


def normalise(log_weights: Tensor) -> Tensor:
    """Weights that sum to 1. If every log weight is minus infinity, they are equal."""
    return log_weights.clamp(min=-1e30).softmax(-1)


def multinomial_picks(uniform: Tensor) -> Tensor:
    """Independent positions in [0, 1), sorted, since a search runs faster through them."""
    return uniform.sort(-1).values


def systematic_picks(uniform: Tensor) -> Tensor:
    """Evenly spaced positions in [0, 1), shifted together by the first uniform value."""
    count = uniform.shape[-1]
    steps = torch.arange(count, device=uniform.device)
    return ((uniform[..., :1] + steps) / count).clamp_(max=1 - 2**-24)


PICKS = {"multinomial": multinomial_picks, "systematic": systematic_picks}


def resample(weights: Tensor, picks: Tensor) -> Tensor:
    """The ancestor (..., N) of each new particle. One of weight 0 is never chosen.

    >>> resample(torch.tensor([0.0, 0.75, 0.25]), torch.tensor([0.0, 0.5, 0.9]))
    tensor([1, 1, 2])
    """
    cumulative = weights.cumsum(-1)
    ancestors = torch.searchsorted(cumulative, picks * cumulative[..., -1:], right=True)
    return ancestors.clamp_(max=weights.shape[-1] - 1)
