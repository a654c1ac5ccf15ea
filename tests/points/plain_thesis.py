"""One frame of the thesis's chapter 3, a particle at a time, written from its equations.

It shares nothing with the batched code but the NCC maps. Points count from 1.
"""

from itertools import permutations
from math import inf, log

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import log_ndtr, ndtr, ndtri_exp

REACH, FLOOR, TINY = 9, 2 * 64 / 140, 1e-18
EYES = [(1,), (2,), (3, 4, 5, 6), (7,), (8,)]
BROWS_AND_LIDS = [(11, 13), (12, 14), (9,), (10,)]
MOUTH = [(15,), (17,), (18,), (16,)]


def measures(p):
    return {
        "EW": (p[3][0] - p[5][0] + p[6][0] - p[4][0]) / 2,
        "EH": (p[7][1] - p[9][1] + p[8][1] - p[10][1]) / 2,
        "EBW": (p[11][0] - p[13][0] + p[14][0] - p[12][0]) / 2,
        "MW": (p[18][0] - p[17][0]) / 2,
        "EMW": p[4][0] - p[3][0],
        "HMN": p[15][1] - (p[1][1] + p[2][1]) / 2,
    }


def implied(known, at, point, means, m):
    """The box that point `known`, drawn at `at`, leaves for `point`: 2.7 to 2.12, and 2.15."""
    x, y = at
    for right, left, width, height in (
        (3, 5, m["EW"], m["EW"] / 3),
        (6, 4, m["EW"], m["EW"] / 3),
        (11, 13, m["EBW"], inf),
        (14, 12, m["EBW"], inf),
    ):
        if (known, point) == (left, right):
            return np.array([[x + width * 2 / 3, y - height], [x + width * 4 / 3, y + height]])
        if (known, point) == (right, left):
            return np.array([[x - width * 4 / 3, y - height], [x - width * 2 / 3, y + height]])
    if {known, point} in ({3, 4}, {5, 6}):
        mirrored = means[1][0] + means[2][0] - x
        return np.array([[mirrored - m["EMW"], -inf], [mirrored + m["EMW"], inf]])
    return np.array([[-inf, -inf], [inf, inf]])


def conditional(point, p, m):
    """The box of a point that depends on the means `p` of those before it."""
    if point in (1, 2):
        return np.array([[-inf, -inf], [inf, inf]])
    if point in (7, 8, 9, 10):
        side = 1 - point % 2
        x, y = (p[3 + side] + p[5 + side]) / 2
        top, bottom = (y, y + m["EH"]) if point < 9 else (p[11 + side][1], p[7 + side][1])
        return np.array([[x - m["EW"] / 4, top], [x + m["EW"] / 4, bottom]])
    if point == 15:
        return np.array([[p[1][0], (p[1][1] + p[2][1] + m["HMN"]) / 2], [p[2][0], inf]])
    if point == 16:
        return np.array([[p[1][0], (p[17][1] + p[18][1]) / 2], [p[2][0], inf]])
    left, right = (-2, -0.5) if point == 17 else (0.5, 2)
    return np.array([[p[15][0] + left * m["MW"], p[15][1]], [p[15][0] + right * m["MW"], inf]])


class PlainThesis:
    def __init__(self, maps, origin, neutral, previous, rng):
        """Each is a dictionary by point; `previous` holds particles (N, 2)."""
        self.maps, self.origin, self.neutral, self.previous = maps, origin, neutral, previous
        self.rng, self.count, self.m = rng, len(previous[1]), measures(neutral)
        self.means = {}

    def scale(self, point, before):
        return np.maximum(np.abs(before - self.neutral[point]), FLOOR)

    def mass(self, point, before, box):
        return np.prod(np.diff(ndtr((box - before) / self.scale(point, before)), axis=0))

    def draw(self, point, before, boxes):
        patch = self.origin[point], self.origin[point] + 2 * REACH
        low = np.clip(np.max([box[0] for box in boxes], 0), *patch)
        high = np.clip(np.min([box[1] for box in boxes], 0), *patch)
        scale, uniform = self.scale(point, before), self.rng.random(2)
        flip = np.where(low + high > 2 * before, -1, 1)
        a, b = (log_ndtr(flip * (end - before) / scale) for end in (low, high))
        value = before + flip * scale * ndtri_exp(
            np.logaddexp(a + np.log1p(-uniform), b + np.log(uniform))
        )
        return np.where(low < high, value, (low + high) / 2)

    def log_likelihood(self, point, at):
        x, y = at - self.origin[point]
        return (
            map_coordinates(self.maps[point], [[y], [x]], order=1, mode="nearest")[0] - 1
        ) / 0.05

    def track(self, group):
        orders = list(permutations(group))
        particles = [
            (orders[i % len(orders)], {p: self.previous[p][i] for p in group}, {})
            for i in range(self.count)
        ]
        for step in range(len(group)):
            particles, logs = zip(*(self.extend(*each, step) for each in particles), strict=True)
            weights = np.exp(np.array(logs) - max(logs))
            weights /= weights.sum()
            if step == len(group) - 1:
                for point in group:
                    self.means[point] = weights @ [drawn[point] for _, _, drawn in particles]
            particles = [particles[i] for i in self.rng.choice(self.count, self.count, p=weights)]

    def extend(self, order, before, drawn, step):
        point, factor = order[step], 1.0
        near = lambda centre: np.array([centre - REACH, centre + REACH])  # noqa: E731
        if len(order) == 1:
            boxes = [conditional(point, self.means, self.m)]
        else:
            boxes = [near(self.neutral[point] if step and len(order) == 4 else before[point])]
            boxes += [implied(known, at, point, self.means, self.m) for known, at in drawn.items()]
            if step == 0:
                factor = self.mass(point, before[point], near(self.neutral[point]))
        at = self.draw(point, before[point], boxes)
        for later in order[step + 1 :]:
            factor *= self.mass(later, before[later], implied(point, at, later, self.means, self.m))
        weight = self.log_likelihood(point, at) + log(max(factor, TINY))
        return (order, before, {**drawn, point: at}), weight

    def step(self):
        """The 18 means."""
        for group in EYES + BROWS_AND_LIDS + MOUTH:
            self.track(group)
        return np.array([self.means[point] for point in range(1, 19)])
