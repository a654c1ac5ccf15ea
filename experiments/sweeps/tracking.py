"""Track a data set, or a shard of it, into the cache: error, emotion accuracy and speed."""

import logging

from torchtrack import InputError
from torchtrack.training.cache import load_tracks, track_clips

from .job import Job, Row
from .scoring import average, score_clip
from .speed import time_tracker

_TIMED_CLIPS = 64


def run(job: Job) -> list[Row]:
    clips, files = job.clips(), {}
    for clip, file in zip(
        clips, track_clips(clips, job.point_tracker, job.track_cache), strict=True
    ):
        if isinstance(file, InputError):
            logging.warning("left out %s: %s", clip.name, file)
        else:
            files[clip] = file
    row: Row = {"clips": len(files), "failed": len(clips) - len(files)}
    if clips and not files:
        raise InputError(f"none of the {len(clips)} clips could be read")
    if files:
        row |= average(score_clip(clip, load_tracks(file)) for clip, file in files.items())
        # Timed afresh, since the tracks may have come from the cache.
        count = min(len(files), _TIMED_CLIPS)
        row["frames_per_second"] = time_tracker(
            job.point_tracker, list(files), count=count, repeats=1
        )[0]
    return [row]
