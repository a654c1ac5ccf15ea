"""The geometric bounds, as a table of linear inequalities. Points count from 1, and y runs down."""

from functools import cache
from math import inf
from typing import NamedTuple

import torch
from torch import Tensor

from torchtrack.landmarks import NUM_POINTS

X, Y = 0, 1
Terms = dict[int, float]

# Taken from the neutral frame: (axis, sum of coordinates). Paired measures average both sides.
MEASURES: dict[str, tuple[int, Terms]] = {
    "EW": (X, {3: 0.5, 5: -0.5, 6: 0.5, 4: -0.5}),
    "EH": (Y, {7: 0.5, 9: -0.5, 8: 0.5, 10: -0.5}),
    "EBW": (X, {11: 0.5, 13: -0.5, 14: 0.5, 12: -0.5}),
    "MW": (X, {18: 0.5, 17: -0.5}),
    "EMW": (X, {4: 1, 3: -1}),
    "HMN": (Y, {15: 1, 1: -0.5, 2: -0.5}),
}


class Bound(NamedTuple):
    """low * measure <= point - sum of others <= high * measure, along one axis."""

    equation: str
    axis: int
    point: int
    others: Terms
    low: float
    high: float
    measure: str = "EW"


_LEFT_EYE, _RIGHT_EYE = {3: 0.5, 5: 0.5}, {4: 0.5, 6: 0.5}
BOUNDS = (
    Bound("2.7", X, 3, {5: 1}, 2 / 3, 4 / 3),
    Bound("2.8", X, 6, {4: 1}, 2 / 3, 4 / 3),
    Bound("2.9", Y, 3, {5: 1}, -1 / 3, 1 / 3),
    Bound("2.10", Y, 6, {4: 1}, -1 / 3, 1 / 3),
    # The thesis's two inequalities, times 2.
    Bound("2.11", X, 3, {4: -1, 1: 1, 2: 1}, -1, 1, "EMW"),
    Bound("2.12", X, 5, {6: -1, 1: 1, 2: 1}, -1, 1, "EMW"),
    Bound("2.13", X, 7, _LEFT_EYE, -1 / 4, 1 / 4),
    Bound("2.13", X, 8, _RIGHT_EYE, -1 / 4, 1 / 4),
    Bound("2.14", Y, 7, _LEFT_EYE, 0, 1, "EH"),
    Bound("2.14", Y, 8, _RIGHT_EYE, 0, 1, "EH"),
    Bound("2.15", X, 11, {13: 1}, 2 / 3, 4 / 3, "EBW"),
    Bound("2.15", X, 14, {12: 1}, 2 / 3, 4 / 3, "EBW"),
    Bound("2.16", X, 9, _LEFT_EYE, -1 / 4, 1 / 4),
    Bound("2.16", X, 10, _RIGHT_EYE, -1 / 4, 1 / 4),
    Bound("2.17", Y, 9, {11: 1}, 0, inf),
    Bound("2.17", Y, 9, {7: 1}, -inf, 0),
    Bound("2.17", Y, 10, {12: 1}, 0, inf),
    Bound("2.17", Y, 10, {8: 1}, -inf, 0),
    Bound("2.18", X, 15, {1: 1}, 0, inf),
    Bound("2.18", X, 15, {2: 1}, -inf, 0),
    Bound("2.19", Y, 15, {1: 0.5, 2: 0.5}, 1 / 2, inf, "HMN"),
    Bound("2.20", X, 16, {1: 1}, 0, inf),
    Bound("2.20", X, 16, {2: 1}, -inf, 0),
    Bound("3.24", Y, 16, {17: 0.5, 18: 0.5}, 0, inf),
    Bound("2.22", X, 17, {15: 1}, -2, -1 / 2, "MW"),
    Bound("2.23", X, 18, {15: 1}, 1 / 2, 2, "MW"),
    Bound("2.24", Y, 17, {15: 1}, 0, inf),
    Bound("2.25", Y, 18, {15: 1}, 0, inf),
)
# Stands for infinity, in crop pixels, where that would meet a zero or its own negative.
FAR = 1e4


def coefficients(rows: list[tuple[int, Terms]]) -> Tensor:
    """Sums of coordinates as a matrix (R, 36) over flattened points."""
    matrix = torch.zeros(len(rows), NUM_POINTS, 2)
    for row, (axis, terms) in enumerate(rows):
        for point, factor in terms.items():
            matrix[row, point - 1, axis] = factor
    return matrix.flatten(1)


def apply(matrix: Tensor, points: Tensor) -> Tensor:
    """The sums (B, R) of points (B, 18, 2). Float64 makes them independent of the batch."""
    return (points.flatten(1).double() @ matrix.double().T).float()


@cache
def _limit_tables(device: torch.device) -> tuple[Tensor, Tensor]:
    matrix = coefficients([MEASURES[bound.measure] for bound in BOUNDS])
    factors = torch.tensor([(bound.low, bound.high) for bound in BOUNDS]).T
    return matrix.to(device), factors.to(device)


def limits(neutral: Tensor) -> Tensor:
    """Each bound's low and high end in pixels (B, 2, R), for neutral faces (B, 18, 2)."""
    matrix, factors = _limit_tables(neutral.device)
    return (apply(matrix, neutral).abs().clamp(min=1e-3)[:, None] * factors).clamp(-FAR, FAR)


def violations(points: Tensor, neutral: Tensor) -> Tensor:
    """By how many pixels (B, R) upright faces (B, 18, 2) break each bound; 0 if they keep it."""
    own = coefficients([(bound.axis, {bound.point: 1}) for bound in BOUNDS])
    others = coefficients([(bound.axis, bound.others) for bound in BOUNDS])
    values = apply((own - others).to(points.device), points)
    low, high = limits(neutral).unbind(1)
    return torch.maximum(low - values, values - high).clamp(min=0)
