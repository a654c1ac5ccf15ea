"""The tracking experiment, once for each variant of the tracker."""

from dataclasses import asdict, replace
from typing import Any

from torchtrack.config import PointConfig, make_config

from . import tracking
from .job import Job, Row


def run(job: Job, *, variants: dict[str, dict[str, Any]]) -> list[Row]:
    """`variants` maps each name to the tracker settings that it changes."""
    trackers = {
        name: make_config(PointConfig, asdict(job.point_tracker) | changes)
        for name, changes in variants.items()
    }
    return [
        {"variant": name, **row}
        for name, tracker in trackers.items()
        for row in tracking.run(replace(job, tracker=tracker))
    ]
