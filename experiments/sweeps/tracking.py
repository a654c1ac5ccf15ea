"""Track a data set, or a shard of it, into the cache: errors, emotion accuracy and speed."""

import logging
from dataclasses import asdict, replace

from torchtrack import InputError, PointTracker
from torchtrack.training.cache import load_tracks, track_clips

from .job import Job, Row
from .scoring import average, score_clip, score_seeds, truth_file
from .speed import load_sample, time_tracker

_SAMPLED_CLIPS = 64


def run(job: Job) -> list[Row]:
    clips, config, files = job.clips(), job.point_tracker, {}
    # A truth counts frames from the start of the file, whatever the row's window.
    asked = [
        replace(each, start_s=None, end_s=None) if truth_file(each) else each for each in clips
    ]
    for clip, file in zip(clips, track_clips(asked, config, job.track_cache), strict=True):
        if isinstance(file, InputError):
            logging.warning("left out %s: %s", clip.name, file)
        else:
            files[clip] = file
    row: Row = {"clips": len(files), "failed": len(clips) - len(files)}
    if clips and not files:
        raise InputError(f"none of the {len(clips)} clips could be read")
    if files:
        row |= average(score_clip(clip, load_tracks(file)) for clip, file in files.items())
        # Tracked afresh, since the tracks above may have come from the cache.
        sample = load_sample(list(files)[:_SAMPLED_CLIPS])
        count = min(len(files), _SAMPLED_CLIPS)
        rate, tracks = time_tracker(config, sample, count=count, repeats=1)
        reseeded = PointTracker(**asdict(config) | {"seed": config.seed ^ 2**31})
        row |= average(map(score_seeds, tracks, reseeded.track(*sample)))
        row["frames_per_second"] = rate
    return [row]
