"""Truncated distributions, drawn by inverting their CDF at given uniform noise.

All arguments broadcast, and may be plain numbers. Bounds may be infinite. Where they cross, both
move to their midpoint.
"""

import math

import torch
from torch import Tensor

from torchtrack.ops.arguments import Numbers, as_floats

_ROOT_TWO = math.sqrt(2)
_BELOW_ONE = 1 - 2**-24
# From this many standard deviations on, float32 `erfinv` is too coarse.
_TAIL = 3.0
_FAR = 1e6


def central_normal(
    centre: Tensor, scale: Tensor, lower: Tensor, upper: Tensor, uniform: Tensor
) -> Tensor:
    """`truncated_normal` at a third of the cost, for bounds that reach within 3 `scale`s."""
    width = scale * _ROOT_TWO
    low, high = ((lower - centre) / width).erf(), ((upper - centre) / width).erf()
    quantile = (uniform * (high - low)).add_(low).clamp_(-_BELOW_ONE, _BELOW_ONE)
    return quantile.erfinv_().mul_(width).add_(centre)


def _uncross(lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
    overlap = (lower - upper).clamp_(min=0) * 0.5
    lower = lower - overlap
    return lower, torch.maximum(upper, lower)


def _fold(centre: Tensor, scale: Tensor, lower: Tensor, upper: Tensor) -> tuple[Tensor, ...]:
    """Standardise the bounds and mirror them to the positive side: (sign, nearer, further)."""
    low = ((lower - centre) / scale).clamp_(-_FAR, _FAR)
    high = ((upper - centre) / scale).clamp_(-_FAR, _FAR)
    sign = (low + high).sign_().add_(0.5).sign_()
    return sign, torch.maximum(low, -high), torch.maximum(high, -low)


def truncated_normal(
    centre: Numbers, scale: Numbers, lower: Numbers, upper: Numbers, uniform: Numbers
) -> Tensor:
    """The quantiles `uniform`, in [0, 1), of a normal distribution cut to [lower, upper].

    Always finite and inside the bounds. Beyond 3 standard deviations the hazard rate is taken to
    be linear, which keeps the CDF within 0.001 of the truth however far out the bounds lie.

    >>> round(float(truncated_normal(0, 1, 100, math.inf, 0.5)), 3)
    100.007
    """
    centre, scale, lower, upper, uniform = as_floats(centre, scale, lower, upper, uniform)
    lower, upper = _uncross(lower, upper)
    sign, near, far = _fold(centre, scale, lower, upper)
    uniform = ((uniform - 0.5) * sign).add_(0.5).clamp_(max=_BELOW_ONE)
    core = central_normal(near.new_zeros(()), near.new_ones(()), near, far, uniform)

    start = near.clamp(min=_TAIL)
    excess = (start * start).add_(8).sqrt_().add_(start).reciprocal_().mul_(2)
    hazard = start + excess
    slope = hazard * excess
    span = far - near
    inside = (slope * span).mul_(-0.5).sub_(hazard).mul_(span).clamp_(min=-80).exp_().sub_(1)
    exponential = (uniform * inside).add_(1).log_().mul_(-2)
    root = (exponential * slope).add_(hazard * hazard).sqrt_().add_(hazard)
    tail = exponential.div_(root).add_(near)

    # A select by arithmetic, as `where` is not vectorised on the CPU.
    standard = torch.lerp(core, tail, (near - _TAIL).sign_().clamp_(min=0))
    return standard.mul_(sign * scale).add_(centre).clamp_(lower, upper)


def normal_mass(centre: Numbers, scale: Numbers, lower: Numbers, upper: Numbers) -> Tensor:
    """The probability that a normal variable lies in [lower, upper]."""
    centre, scale, lower, upper = as_floats(centre, scale, lower, upper)
    _, near, far = _fold(centre, scale * _ROOT_TWO, lower, upper)
    # Past 9, `erfc` underflows, and slowly.
    return (near.clamp_(-9, 9).erfc_() - far.clamp_(-9, 9).erfc_()).mul_(0.5).clamp_(min=0)


def _triangular_cdf(centre: Tensor, scale: Tensor, at: Tensor) -> Tensor:
    standard = ((at - centre) / scale).clamp_(-1, 1)
    return 0.5 + standard - standard * standard.abs() * 0.5


def truncated_triangular(
    centre: Numbers, scale: Numbers, lower: Numbers, upper: Numbers, uniform: Numbers
) -> Tensor:
    """The quantiles of the triangular distribution on `centre` ± `scale`, cut to [lower, upper].

    Bounds that miss the triangle give the nearer bound.
    """
    centre, scale, lower, upper, uniform = as_floats(centre, scale, lower, upper, uniform)
    lower, upper = _uncross(lower, upper)
    low, high = _triangular_cdf(centre, scale, lower), _triangular_cdf(centre, scale, upper)
    signed = (low + uniform * (high - low)) * 2 - 1
    standard = signed.sign() * (1 - (1 - signed.abs()).clamp_(min=0).sqrt_())
    return (centre + standard * scale).clamp_(lower, upper)


def triangular_mass(centre: Numbers, scale: Numbers, lower: Numbers, upper: Numbers) -> Tensor:
    """The probability that a variable, triangular on `centre` ± `scale`, lies in [lower, upper]."""
    centre, scale, lower, upper = as_floats(centre, scale, lower, upper)
    low, high = _triangular_cdf(centre, scale, lower), _triangular_cdf(centre, scale, upper)
    return (high - low).clamp_(min=0)
