"""The order in which points are drawn, and the bounds that each draw inherits."""

from itertools import permutations

import torch
from torch import Tensor

from torchtrack.points.thesis.bounds import BOUNDS, FAR, apply, coefficients

# Stages follow each other. A stage's groups are independent, and a group's points share particles.
STAGES = (
    ((1,), (2,)),
    ((3, 4, 5, 6),),
    ((11, 13), (12, 14)),
    ((7,), (8,), (15,)),
    ((9,), (10,), (17,), (18,)),
    ((16,),),
)
ORDER = [point - 1 for groups in STAGES for group in groups for point in group]


class Stage:
    """`BOUNDS` as they apply to G groups of M points, compiled to tensors.

    A point's bound may depend on the means of earlier stages' points and on one partner in its
    own group, particle by particle: slope * partner + offset. These are the thesis's L1, L2, U1
    and U2 (3.9 to 3.15).

    Attributes:
        span: The stage's place in `ORDER`.
        orders: (M, N), the point of its group that each particle draws at each step.
        slopes: (G, M, M, 2), from each point to each other one, for both axes.
    """

    def __init__(self, number: int, particles: int, device: torch.device, *, orders: bool) -> None:
        groups = STAGES[number]
        self.groups, self.size = len(groups), len(groups[0])
        first = ORDER.index(groups[0][0] - 1)
        self.span = slice(first, first + self.groups * self.size)
        dealt = list(permutations(range(self.size)))[: None if orders else 1]
        self.orders = torch.tensor(dealt, device=device)[torch.arange(particles) % len(dealt)].T

        # Entry [group, partner, point, axis] lists its bounds, two at most. A point is its own
        # partner where it has none. Each is (row of BOUNDS, factor, terms of the earlier points).
        shape = (self.groups, self.size, self.size, 2)
        entries: dict[tuple[int, ...], list[tuple[int, float, dict[int, float]]]] = {}
        slopes = torch.zeros(shape)
        for index, group in enumerate(groups):
            for row, bound in enumerate(BOUNDS):
                if bound.point not in group:
                    continue
                point = group.index(bound.point)
                earlier = {p: factor for p, factor in bound.others.items() if p not in group}
                partners = [p for p in bound.others if p in group]
                partner = group.index(partners[0]) if partners else point
                entries.setdefault((index, partner, point, bound.axis), []).append(
                    (row, 1, earlier)
                )
                if partners:  # slopes are 1 or -1, so solving for the partner only flips signs
                    slope = bound.others[partners[0]]
                    entries[index, point, partner, bound.axis] = [(row, -slope, earlier)]
                    slopes[index, [partner, point], [point, partner], bound.axis] = slope

        rows = torch.zeros(*shape, 2, dtype=torch.long)
        factors, terms = torch.zeros(*shape, 2), torch.zeros(*shape, 2, 36)
        for key, listed in entries.items():
            for place, (row, factor, earlier) in enumerate(listed):
                rows[(*key, place)], factors[(*key, place)] = row, factor
                terms[(*key, place)] = coefficients([(key[-1], earlier)])[0]
        self.slopes, self._rows = slopes.to(device), rows.flatten().to(device)
        self._factors = factors.flatten().to(device)
        self._unused = (self._factors == 0) * FAR
        # The means are kept in `ORDER`.
        self._terms = terms.view(-1, 18, 2)[:, ORDER].flatten(1).to(device, torch.float64)

    def offsets(self, means: Tensor, limits: Tensor) -> tuple[Tensor, Tensor]:
        """The low and high offsets (B, G, M, M, 2), given the means so far and `bounds.limits`."""
        ends = (limits[:, :, self._rows] + apply(self._terms, means)[:, None]) * self._factors
        shape = (len(means), *self.slopes.shape, 2)
        low = (ends.amin(1) - self._unused).view(shape).amax(-1)
        return low, (ends.amax(1) + self._unused).view(shape).amin(-1)
