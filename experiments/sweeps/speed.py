"""The tracker's rate on frames that are already in memory, beside its error on them."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from itertools import cycle, islice

import numpy as np

from torchtrack import InputError, PointTracker, Tracks
from torchtrack.config import PointConfig, check_count
from torchtrack.io.clip import Clip
from torchtrack.io.frames import open_clip
from torchtrack.io.pointfiles import read_points

from .job import Job, Row
from .scoring import average, score_clip

# At most this much of a data set is decoded: the start of each clip, and then no further clips.
_FRAMES, _BYTES = 100, 2**29


def time_tracker(
    tracker: PointConfig, clips: Sequence[Clip], *, count: int, repeats: int
) -> tuple[float, list[Tracks]]:
    """Median frames/s on `count` clips, reused if too few, and the distinct ones' tracks."""
    loaded: list[tuple[np.ndarray, np.ndarray | None]] = []
    for clip in clips[:count]:
        with open_clip(clip.path) as reader:
            frames = np.stack(reader.read(_FRAMES)[0])
        loaded.append((frames, read_points(clip.points, clip=clip.path) if clip.points else None))
        if sum(each.nbytes for each, _ in loaded) > _BYTES:
            break
    arrays, starts = map(list, zip(*islice(cycle(loaded), count), strict=True))
    point_tracker = PointTracker(**asdict(tracker))
    point_tracker.track([each[:2] for each in arrays], starts)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        tracks = point_tracker.track(arrays, starts)
        seconds.append(time.perf_counter() - start)
    return sum(map(len, arrays)) / float(np.median(seconds)), tracks[: len(loaded)]


def run(job: Job, *, clips: int, repeats: int) -> list[Row]:
    check_count("experiment.clips", clips, 1, 1_000_000)
    check_count("experiment.repeats", repeats, 1, 1000)
    if not (sources := job.clips()):
        raise InputError("this shard has no clips")
    rate, tracks = time_tracker(job.point_tracker, sources, count=clips, repeats=repeats)
    scores = average(map(score_clip, sources, tracks))
    return [{"frames_per_second": rate} | {name: scores[name] for name in {"error"} & set(scores)}]
