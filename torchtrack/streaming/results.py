"""Laying out a person's tracklets over all of a clip's frames."""

from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchtrack.landmarks import INDEX, NUM_POINTS
from torchtrack.streaming.model import Rows
from torchtrack.streaming.people import Person
from torchtrack.tracks import ClipInfo

# A face whose points stray less than this from their places, in shares of its region, never moves.
_STILL = 0.002
# Pairs of points around the middles of the left eye, the right eye and the mouth.
_MIDDLES = [
    [INDEX[name] for name in names]
    for names in (
        ("eye_outer_left", "eye_inner_left"),
        ("eye_outer_right", "eye_inner_right"),
        ("lip_top", "lip_bottom"),
    )
]


class Timing(NamedTuple):
    """A clip's frames from the number `first` on: times, widths and heights, and pixel aspects."""

    first: int
    timestamps: NDArray[np.float64]
    sizes: NDArray[np.integer]
    aspects: NDArray[np.float32]


class Followed(NamedTuple):
    """One person through a clip, in square pixels.

    Attributes:
        rows: The reports of every frame, with `shot`, `visible` and `motion`. Without `success`,
            floats are NaN. If the face is in no frame at all, there are only `success` and `shot`.
        samples: By name, the frames and the values of what only some frames have.
        starts: How many tracklets there are.
        points: How many points were tracked.
    """

    rows: Rows
    samples: dict[str, tuple[NDArray[np.int64], NDArray[np.float32]]]
    starts: int
    points: int
    timing: Timing
    info: ClipInfo


def lay_out(person: Person, points: int, timing: Timing, info: ClipInfo) -> Followed:
    """A person's result. One with no tracklets stands for a face that was never found."""
    count = len(timing.timestamps)
    rows: Rows = {"success": np.zeros(count, bool), "shot": np.zeros(count, np.int64)}
    sampled: dict[str, list] = {}
    for tracklet, shot in person.tracklets:
        end = max(tracklet.last.number + 1 - timing.first, 0)
        begin = max(tracklet.first.number - timing.first, 0)
        rows["shot"][begin:] = shot
        for name, values in tracklet.rows().items() if end else ():
            if name not in rows:
                rows[name] = np.zeros((count, *values.shape[1:]), values.dtype)
            rows[name][begin:end] = values
        for pairs in sampled.values():  # a tracklet may take over the end of the one before
            while pairs and pairs[-1][0] >= tracklet.first.number:
                pairs.pop()
        for name, pairs in tracklet.samples.items():
            sampled.setdefault(name, []).extend(pairs)
    success = rows["success"]
    if "points" in rows:
        in_frame = _in_frame(rows["points"], timing.sizes)
        success &= in_frame.any(1) | (points > NUM_POINTS)
        rows["visible"] &= in_frame[:, [0, 2]] & in_frame[:, [1, 2]] & success[:, None]
        for name, values in rows.items():
            if values.dtype.kind == "f" and name != "confidence":
                values[~success] = np.nan
    samples = {
        name: (np.array([n - timing.first for n, _ in kept]), np.array([own for _, own in kept]))
        for name, pairs in sampled.items()
        if (kept := [pair for pair in pairs if success[pair[0] - timing.first]])
    }
    misses = [miss for tracklet, _ in person.tracklets for miss in tracklet.misses]
    info = replace(info, miss=median(misses) if misses else None)
    return Followed(rows, samples, len(person.tracklets), points, timing, info)


def _in_frame(points: NDArray[np.floating], sizes: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Whether the middle of each eye, and that of the mouth, is in each frame: (T, 3)."""
    middles = points[:, _MIDDLES].sum(2) / 2
    return ((middles >= 0) & (middles < sizes[:, None])).all(2)


def prominence(person: Person) -> tuple[bool, float]:
    """What people are numbered by: whether they ever move, and then size times time in view."""
    tracklets = [tracklet for tracklet, _ in person.tracklets]
    spreads = (
        each.rows()["motion"][:, :NUM_POINTS].std(0).max() / abs(each.first.region.axis)
        for each in tracklets
    )
    return any(spread > _STILL for spread in spreads), sum(each.area for each in tracklets)
