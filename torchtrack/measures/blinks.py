"""Blinks, from the distance between the lids in percent of the outer-eye distance.

A blink is a brief dip in that distance, or lids that snap shut or open: people blink as they look
down and as they look up again, and the lids stay low in between.
"""

from collections import deque
from typing import Any

import numpy as np

from torchtrack.landmarks import INDEX
from torchtrack.measures.rotations import Array
from torchtrack.measures.series import Flags

# The longest dip, and the time in which a blink closes or opens the lids, in seconds.
_LONGEST, _QUICK = 0.6, 0.14
# Shares of the opening nearby: a dip reaches the first, and a snap the second. Either lasts while
# the lids are under the third.
_DIP, _SNAP, _AJAR = 0.66, 0.38, 0.8
# Less movement than this is noise.
_LEAST_CLOSING = 2.0
# The most frames that a stream keeps, which is enough at 400 frames a second.
_MOST_KEPT = 256
_UPPER, _LOWER = (
    [INDEX[f"lid_{lid}_left"], INDEX[f"lid_{lid}_right"]] for lid in ("upper", "lower")
)


def lid_distance(points: Array) -> Array:
    """How open the eyes of faces (N, 18, 2) are. The wider one counts more: a wink is no blink."""
    left, right = np.abs(points[:, _LOWER, 1] - points[:, _UPPER, 1]).T
    return (left + right) / 2 + np.abs(left - right) / 4


def _shut(opening: Any, level: Any, share: float) -> Any:
    return (opening < share * level) & (level - opening > _LEAST_CLOSING)


def _nearby(reduce: np.ufunc, values: Array, clock: Array, reach: float) -> Array:
    """For each frame, reduce the values within `reach` seconds of it."""
    ends = clock.searchsorted(clock - reach), clock.searchsorted(clock + reach, "right")
    return reduce.reduceat(np.append(values, 0), np.column_stack(ends).ravel())[::2]


def find_blinks(opening: Array, clock: Array) -> Flags:
    """Which of N frames lie in a blink, from the lids' distance and the time in each."""
    # A morphological closing fills in the brief dips, and follows squints and looks down.
    widest = _nearby(np.maximum, opening, clock, _LONGEST / 2)
    filled = _nearby(np.minimum, widest, clock, _LONGEST / 2)
    quick = _nearby(np.maximum, opening, clock, _QUICK)
    shut = _shut(opening, np.minimum(filled, quick), _DIP) | _shut(opening, quick, _SNAP)
    ajar = opening < _AJAR * np.maximum(filled, quick)
    runs = np.cumsum(~ajar | (np.diff(clock, prepend=clock[:1]) > _LONGEST))
    return ajar & np.isin(runs, runs[shut])


class LiveBlinks:
    """Finds blinks with no later frame: from when the lids are shut until they open."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque(maxlen=_MOST_KEPT)
        self._blinking, self._last_blink = False, -np.inf

    def update(self, opening: float, time: float) -> bool:
        """Whether the next frame lies in a blink."""
        self._recent.append((time, opening))
        while self._recent[0][0] < time - _LONGEST:
            self._recent.popleft()
        quick = [value for at, value in self._recent if at >= time - _QUICK]
        # Whether a dip will end soon is unknown, so it must be deeper.
        closes = _shut(opening, max(quick), (_DIP + _SNAP) / 2)
        lasts = self._blinking and opening < _AJAR * max(value for _, value in self._recent)
        opens = _shut(min(quick), opening, _SNAP) and time - self._last_blink > _LONGEST
        self._blinking = bool(closes or lasts or opens)
        if self._blinking:
            self._last_blink = time
        return self._blinking
