"""`torchtrack run` in shards, the last of which to finish writes the summary and the report."""

import logging
import multiprocessing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from joblib import cpu_count
from omegaconf import OmegaConf

from torchtrack.analysis.methods import PointMethod
from torchtrack.analysis.overview import REPORT, SUMMARY
from torchtrack.analysis.run import FolderRun
from torchtrack.errors import InputError
from torchtrack.io.atomic import write_atomic
from torchtrack.io.machine import limit_cores
from torchtrack.io.pointfiles import assign_points
from torchtrack.io.record import Record

from .job import Job, Row, as_typed


def run(
    job: Job,
    *,
    output: str,
    points: str | None,
    model: str | None,
    neutral_frame: int | None,
    workers: int | None,
    **options: Any,
) -> list[Row]:
    """`options` are those of `FolderRun`."""
    _check_sweep(job.output.parent / "multirun.yaml")
    clips = job.dataset().clips
    if points is not None:
        clips = assign_points(clips, as_typed(points))
    model = model and as_typed(model)
    method = PointMethod(model=model, neutral_frame=neutral_frame, **asdict(job.point_tracker))
    if note := method.prepare(clips):
        logging.warning(note)
    work = FolderRun(
        clips, method, as_typed(str(output)), workers=workers or _share_machine(job), **options
    )

    # Each shard leaves a mark once it is done. Marks of other clips or settings do not count.
    settings = [clips, job.point_tracker.result_settings(), model, neutral_frame, job.shard.count]
    key = Record.of({"settings": settings, "options": options}).key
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


def _share_machine(job: Job) -> int | None:
    """This shard's part of the cores, where the launcher runs several shards on one machine."""
    launcher = HydraConfig.get().launcher
    at_once = job.shard.count if "Local" in launcher._target_ else launcher.get("n_jobs", 1)
    if (at_once := min(at_once, job.shard.count)) < 2:
        return None
    cores = max(cpu_count() // at_once, 1)
    limit_cores(cores)
    # A spawned worker takes on its parent's way of starting, and does not know joblib's.
    multiprocessing.set_start_method(None, force=True)
    return cores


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
