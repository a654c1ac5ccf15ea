"""The tracking experiment, once for each variant of the tracker."""

from dataclasses import replace
from typing import Any

from . import tracking
from .job import Job, Row


def run(job: Job, *, variants: dict[str, dict[str, Any]]) -> list[Row]:
    """`variants` maps each name to the tracker settings that it changes."""
    trackers = {name: job.point_tracker.changed(**changes) for name, changes in variants.items()}
    return [
        {"variant": name, **row}
        for name, tracker in trackers.items()
        for row in tracking.run(replace(job, tracker=tracker))
    ]
