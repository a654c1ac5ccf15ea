"""`torchtrack run` in shards, the last of which to finish writes the summary and the report."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from torchtrack.analysis.methods import PointMethod
from torchtrack.analysis.overview import REPORT, SUMMARY
from torchtrack.analysis.run import FolderRun
from torchtrack.errors import InputError
from torchtrack.io.atomic import write_atomic
from torchtrack.io.pointfiles import assign_points
from torchtrack.io.record import Record

from .job import Job, Row


def run(
    job: Job,
    *,
    output: str,
    points: str | None,
    model: str | None,
    neutral_frame: int | None,
    **options: Any,
) -> list[Row]:
    """`options` are those of `FolderRun`."""
    _check_sweep(job.output.parent / "multirun.yaml")
    clips = job.dataset().clips
    if points is not None:
        clips = assign_points(clips, points)
    method = PointMethod(model=model, neutral_frame=neutral_frame, **asdict(job.point_tracker))
    if note := method.prepare(clips):
        logging.warning(note)
    work = FolderRun(clips, method, str(output), **options)

    # Each shard leaves a mark once it is done. Marks of other clips or settings do not count.
    settings = [clips, job.point_tracker.result_settings(), model, neutral_frame, job.shard.count]
    key = Record.of({"settings": settings, "options": options | {"workers": None}}).key
    marks = work.folder.state_path("shards", key)
    (marks / str(job.shard.index)).unlink(missing_ok=True)
    ended: list[int] = []
    failures = work.run_shard(job.shard.index, job.shard.count, lambda _, new: ended.append(new))
    if failures:
        logging.warning("%d failed, such as %s", len(failures), next(iter(failures.values())))
    marks.mkdir(parents=True, exist_ok=True)
    with FileLock(marks / "lock"):
        write_atomic(marks / str(job.shard.index), "")
        done = list(marks.glob("[0-9]*"))
        if len(done) == job.shard.count:
            work.run()
            for mark in done:
                mark.unlink()
            print(f"Wrote {work.folder.root / SUMMARY} and {work.folder.root / REPORT}")
    return [{"clips": sum(ended) - len(failures), "failed": len(failures)}]


def _check_sweep(record: Path) -> None:
    """Refuse a sweep whose jobs would replace each other's results."""
    if not record.exists():
        return
    given = list(OmegaConf.load(record).hydra.overrides.task)
    for override in OverridesParser.create().parse_overrides(given):
        if override.is_sweep_override() and override.key_or_group != "shard.index":
            raise InputError(
                f"the values of {override.key_or_group} would share one results folder: run them "
                "one by one, each with its own experiment.output"
            )
