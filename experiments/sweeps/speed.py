"""The tracker's rate on frames that are already in memory, beside its error on them."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from torchtrack import InputError, PointTracker, Tracks
from torchtrack.config import PointConfig, check_count
from torchtrack.io.clip import Clip
from torchtrack.io.frames import open_clip
from torchtrack.io.pointfiles import read_points

from .job import Job, Row
from .scoring import average, score_truth

# At most this much of a data set is decoded: the start of each clip, and then no further clips.
_FRAMES, _BYTES = 100, 2**29


class Sample(NamedTuple):
    """The first frames of some clips, and their given points."""

    frames: list[np.ndarray]
    points: list[np.ndarray | None]


def load_sample(clips: Sequence[Clip]) -> Sample:
    sample = Sample([], [])
    for clip in clips:
        with open_clip(clip.path) as reader:
            frames = reader.read(_FRAMES)[0]
        sample.frames.append(np.stack([each for each in frames if each.shape == frames[0].shape]))
        sample.points.append(read_points(clip.points, clip=clip.path) if clip.points else None)
        if sum(each.nbytes for each in sample.frames) > _BYTES:
            break
    return sample


def time_tracker(
    config: PointConfig, sample: Sample, *, count: int, repeats: int
) -> tuple[float, list[Tracks]]:
    """Median frames/s on `count` clips, reused if too few, and the distinct ones' tracks."""
    arrays = list(islice(cycle(sample.frames), count))
    starts = list(islice(cycle(sample.points), count))
    tracker = PointTracker(**asdict(config))
    tracker.track([each[:2] for each in arrays], starts)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        tracks = tracker.track(arrays, starts)
        seconds.append(time.perf_counter() - start)
    return sum(map(len, arrays)) / float(np.median(seconds)), tracks[: len(sample.frames)]


def run(job: Job, *, clips: int, repeats: int) -> list[Row]:
    check_count("experiment.clips", clips, 1, 1_000_000)
    check_count("experiment.repeats", repeats, 1, 1000)
    if not (sources := job.clips()[:clips]):
        raise InputError("this shard has no clips")
    sample = load_sample(sources)
    rate, tracks = time_tracker(job.point_tracker, sample, count=clips, repeats=repeats)
    scores = average(map(score_truth, sources, tracks))
    return [{"frames_per_second": rate} | {name: scores[name] for name in {"error"} & set(scores)}]
