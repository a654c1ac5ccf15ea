"""Weights and resampling. The particles are the last dimension."""

import torch
from torch import Tensor

from torchtrack.ops.arguments import Numbers, as_floats

_BINS_PER_PICK = 4
_DITHERS = 256


def normalise(log_weights: Numbers) -> Tensor:
    """Weights that sum to 1. If every log weight is minus infinity, they are equal."""
    [log_weights] = as_floats(log_weights)
    return log_weights.clamp(min=-1e30).softmax(-1)


def multinomial_picks(uniform: Numbers) -> Tensor:
    """Independent positions in [0, 1), sorted, since a search runs faster through them."""
    [uniform] = as_floats(uniform)
    return uniform.sort(-1).values


def systematic_picks(uniform: Numbers) -> Tensor:
    """Evenly spaced positions in [0, 1), shifted together by the first uniform value."""
    [uniform] = as_floats(uniform)
    count = uniform.shape[-1]
    steps = torch.arange(count, device=uniform.device)
    return ((uniform[..., :1] + steps) / count).clamp_(max=1 - 2**-24)


PICKS = {"multinomial": multinomial_picks, "systematic": systematic_picks}


def tabulate(picks: Tensor) -> Tensor:
    """Picks (..., N) as an integer table, in which a CPU finds them five times as fast.

    The picks fall into equal bins, and the table counts those below each bin's edge. They all sit
    at one random place in their bins, its last entry, so each is still uniform.
    """
    count = picks.shape[-1]
    places = picks.double() * (_BINS_PER_PICK * count)
    table = picks.new_zeros(*picks.shape[:-1], _BINS_PER_PICK * count + 2, dtype=torch.int32)
    table.scatter_add_(-1, places.long() + 1, torch.ones_like(picks, dtype=torch.int32)).cumsum_(-1)
    table[..., -1] = places[..., count // 2].frac() * _DITHERS
    return table


def _counted(cumulative: Tensor, table: Tensor) -> Tensor:
    dither = table[..., -1:].float().add_(0.5).div_(_DITHERS)
    bins = table.shape[-1] - 2
    edges = (
        (cumulative / cumulative[..., -1:]).mul_(bins).add_(dither).nan_to_num_().clamp_(max=bins)
    )
    # A particle's copies end where the count of picks below its edge does.
    ends = table.gather(-1, edges[..., :-1].long()).long()
    marks = ends.new_zeros(*ends.shape[:-1], ends.shape[-1] + 2)
    return marks.scatter_add_(-1, ends, torch.ones_like(ends))[..., :-1].cumsum(-1)


def resample(weights: Numbers, picks: Numbers) -> Tensor:
    """The ancestor (..., N) of each new particle. One of weight 0 is never chosen.

    `picks` are positions in [0, 1), or their table from `tabulate`.

    >>> resample([0, 0.75, 0.25], [0, 0.5, 0.9])
    tensor([1, 1, 2])
    """
    if isinstance(picks, Tensor) and picks.dtype == torch.int32:
        return _counted(as_floats(weights)[0].cumsum(-1), picks)
    weights, picks = as_floats(weights, picks)
    cumulative = weights.cumsum(-1)
    ancestors = torch.searchsorted(cumulative, picks * cumulative[..., -1:], right=True)
    return ancestors.clamp_(max=weights.shape[-1] - 1)
