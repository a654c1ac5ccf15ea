"""Time within shots, and angles that are steady over it."""

import numpy as np
from numpy.typing import NDArray

from torchtrack.measures.rotations import Array
from torchtrack.tracks import Tracks

Flags = NDArray[np.bool_]

# Frames either side of a cut are set this many seconds apart, which no filter bridges.
_PAUSE = 2.0
# Angles are averaged with those that lie about this near, in seconds and in degrees,
_NEAR_IN_TIME, _NEAR_IN_ANGLE = 0.06, 5.0
# among this many frames on either side.
NEIGHBOURS = 6


def shot_clock(tracks: Tracks, chosen: Flags) -> Array:
    """The times (N,) of some frames (T,), with a pause before each shot that no filter bridges."""
    times, shots = tracks.timestamps.numpy()[chosen], tracks.shot.numpy()[chosen]
    steps = np.diff(times, prepend=times[:1])
    unbroken = (np.diff(shots, prepend=shots[:1]) == 0) & (steps >= 0)
    return np.cumsum(np.where(unbroken, steps, _PAUSE))


def steady_angles(angles: Array, clock: Array, first: int = 0) -> Array:
    """Angles (N, 3) without their jitter, from row `first` on, by a bilateral filter.

    It leaves a quick turn as quick as it was.
    """
    rows = np.arange(first, len(angles))
    others = (rows + np.arange(-NEIGHBOURS, NEIGHBOURS + 1)[:, None]).clip(0, len(angles) - 1)
    apart = angles.T[:, others] - angles.T[:, None, first:]
    apart -= 360 * np.rint(apart / 360)
    remoteness = ((clock[others] - clock[rows]) / _NEAR_IN_TIME) ** 2
    weights = np.exp(-0.5 * (remoteness + (apart**2).sum(0) / _NEAR_IN_ANGLE**2).clip(max=100))
    return (angles[first:] + ((apart * weights).sum(1) / weights.sum(0)).T + 180) % 360 - 180
