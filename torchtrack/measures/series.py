"""Runs of frames: in chunks, on a clock that parts the shots, and with steady angles."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from torchtrack.measures.rotations import Array
from torchtrack.tracks import Tracks

Flags = NDArray[np.bool_]
Frames = NDArray[np.integer]

# Frames handled at once, which bounds the memory and keeps the work in the cache.
_CHUNK = 768
# Frames either side of a cut are set this many seconds apart, which no filter bridges.
_PAUSE = 2.0
# Angles are averaged with those that lie about this near, in seconds and in degrees,
_NEAR_IN_TIME, _NEAR_IN_ANGLE = 0.06, 5.0
# among this many frames on either side.
NEIGHBOURS = 6


def chunks(frames: Frames) -> Iterator[Frames]:
    """A few frames at a time."""
    return (frames[start : start + _CHUNK] for start in range(0, len(frames), _CHUNK))


def shot_clock(tracks: Tracks, chosen: Flags) -> Array:
    """The times (N,) of some frames (T,), with a pause before each shot that no filter bridges."""
    times, shots = tracks.timestamps.numpy()[chosen], tracks.shot.numpy()[chosen]
    steps = np.diff(times, prepend=times[:1])
    unbroken = (np.diff(shots, prepend=shots[:1]) == 0) & (steps >= 0)
    return np.cumsum(np.where(unbroken, steps, _PAUSE))


def steady_rows(angles: Array, clock: Array, rows: Frames) -> Array:
    """Some rows of angles (N, 3) without their jitter. The filter is bilateral: it keeps a jump."""
    others = (rows + np.arange(-NEIGHBOURS, NEIGHBOURS + 1)[:, None]).clip(0, len(angles) - 1)
    apart = angles.T[:, others] - angles.T[:, None, rows]
    apart -= 360 * np.rint(apart / 360)
    remoteness = ((clock[others] - clock[rows]) / _NEAR_IN_TIME) ** 2
    weights = np.exp(-0.5 * (remoteness + (apart**2).sum(0) / _NEAR_IN_ANGLE**2).clip(max=100))
    return (angles[rows] + ((apart * weights).sum(1) / weights.sum(0)).T + 180) % 360 - 180


def steady_angles(tracks: Tracks, angles: Array) -> None:
    """Take the jitter out of the tracks' angles (T, 3), in place."""
    seen = ~np.isnan(angles[:, 0])
    frames, raw, clock = np.flatnonzero(seen), angles[seen], shot_clock(tracks, seen)
    for rows in chunks(np.arange(len(frames))):
        angles[frames[rows]] = steady_rows(raw, clock, rows)
