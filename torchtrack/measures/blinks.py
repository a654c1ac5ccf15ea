"""Blinks: the lids close and open again within half a second or so."""

import numpy as np
from numpy.typing import NDArray

from torchtrack.measures.rotations import Array

# Eyes that stay shut for longer, in seconds, are closed, not blinking.
LONGEST = 0.6
# A blink reaches the first share of the opening around it, and lasts while under the second.
_SHUT, _AJAR = 0.55, 0.75
# And it closes the lids by this much at least, in percent of the outer-eye distance.
_LEAST_CLOSING = 2.5


def _over(reduce: np.ufunc, values: Array, starts: NDArray, stops: NDArray) -> Array:
    """Reduce each of the slices of `values` from `starts` to `stops`."""
    return reduce.reduceat(np.append(values, 0), np.stack([starts, stops], 1).ravel())[::2]


def closure(opening: Array, level: Array) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether lids that are otherwise `level` apart are shut, and whether at least half shut."""
    shut = (opening < _SHUT * level) & (level - opening > _LEAST_CLOSING)
    return shut, opening < _AJAR * level


def find_blinks(opening: Array, times: Array, shots: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Which of N frames lie in a blink, from the lids' distance in each.

    The eyes' level is the morphological closing of that distance over time. It fills in short dips
    and follows all else, so a squint, a look down or the shape of a person's eyes is no blink.
    """
    if not len(opening):
        return np.zeros(0, bool)
    steps = np.diff(times, prepend=times[0])
    breaks = (np.diff(shots, prepend=shots[0]) != 0) | (steps < 0)
    clock = np.cumsum(np.where(breaks, 2 * LONGEST, steps))
    window = (
        clock.searchsorted(clock - LONGEST / 2),
        clock.searchsorted(clock + LONGEST / 2, "right"),
    )
    level = _over(np.minimum, _over(np.maximum, opening, *window), *window)
    shut, ajar = closure(opening, level)
    runs = np.cumsum(~ajar)
    return ajar & np.isin(runs, runs[shut])
