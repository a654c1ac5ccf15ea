"""Joining the filter's frame-to-frame moves with the anchors' positions.

The moves add up to a path that drifts as a random walk, and each anchor measures that drift. Its
least-squares estimate is a tridiagonal system for each coordinate. Eliminating forward gives the
estimate from past anchors alone, and substituting back gives that from all of them.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


class Smoother:
    """The correction of a path (P, 2), at once for K variances of the anchors.

    A point's `clock` is the sum of the variances of its moves so far.

    Attributes:
        correction: (K, P, 2), from the anchors so far.
    """

    def __init__(self, count: int, variances: Sequence[float]) -> None:
        """Begin at the first anchor, where the path and the clock begin too."""
        self.correction: Array = np.zeros((len(variances), count, 2))
        self._variance = np.reshape(variances, (-1, 1, 1))
        self._clock: Array = np.zeros((count, 1))
        self._history: list[tuple[Array, Array]] = []

    def add(self, clock: Array, gap: Array, variances: Sequence[float]) -> None:
        """Take in an anchor that lies `gap` (P, 2) from the path, at `clock` (P, 1)."""
        expected, own = self._variance + (clock - self._clock), np.reshape(variances, (-1, 1, 1))
        self._history.append((self.correction, self._variance / expected))
        gain = expected / (expected + own)
        self.correction = self.correction + gain * (gap - self.correction)
        self._variance, self._clock = gain * own, clock

    def forget(self) -> None:
        """Let go of what only `corrections` needs."""
        self._history.clear()

    def corrections(self, clock: Array, anchors: NDArray[np.integer]) -> Array:
        """The correction (K, T, P, 2) in each frame, from its clock (T, P, 1).

        `anchors` are the anchors' frames, from the first frame to the last.
        """
        solved = [self.correction]
        for filtered, gain in reversed(self._history):
            solved.append(filtered + gain * (solved[-1] - filtered))
        at_anchors = np.stack(solved[::-1], 1).astype(np.float32)
        if len(anchors) == 1:
            return at_anchors
        after = np.searchsorted(anchors, np.arange(len(clock))).clip(1)
        begins, ends = clock[anchors[after - 1]], clock[anchors[after]]
        share = ((clock - begins) / (ends - begins)).astype(np.float32)
        return at_anchors[:, after - 1] * (1 - share) + at_anchors[:, after] * share
