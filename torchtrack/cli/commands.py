"""Each command: call the API, print, and return the exit code."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torchtrack.analysis.methods import PartMethod, PointMethod
from torchtrack.analysis.run import FolderRun
from torchtrack.cli.progress import ProgressBar
from torchtrack.cli.table import print_rows
from torchtrack.cli.text import complain, printable
from torchtrack.config import FORMATS, PointConfig
from torchtrack.io.inputs import find_clips
from torchtrack.io.pointfiles import assign_points

_MOST_LINES = 40


def run(
    *,
    inputs: list[str],
    output: str,
    points: str | None = None,
    baseline: str | None = None,
    format: str = FORMATS[0],
    overlay: bool = False,
    workers: int | None = None,
    **settings: Any,
) -> int:
    clips = find_clips(inputs)
    if points is not None:
        clips = assign_points(clips, points)
    if baseline is not None:
        clips = [replace(clip, baseline=clip.baseline or Path(baseline)) for clip in clips]
    method = PointMethod(**settings)
    if note := method.prepare(clips):
        complain(note)
    return _finish(
        FolderRun(clips, method, output, overlay=overlay, workers=workers, format=format)
    )


def parts(
    *,
    inputs: list[str],
    output: str,
    overlay: bool = False,
    workers: int | None = None,
    **settings: Any,
) -> int:
    clips = [replace(clip, points=None, baseline=None) for clip in find_clips(inputs)]
    method = PartMethod(**settings)
    return _finish(FolderRun(clips, method, output, overlay=overlay, workers=workers))


def demo(*, output: str) -> int:
    from torchtrack.analysis.demo import run_demo

    print("The demo's clip is synthetic: a public-domain portrait, animated to smile.")
    return print_rows(run_demo(output), Path(output))


def train(**options: Any) -> int:
    from torchtrack import training

    return _fit(training.train, **options)


def evaluate(**options: Any) -> int:
    from torchtrack import training

    return _fit(training.evaluate, **options)


def train_parts(*, folder: str, output: str, seed: int = 0) -> int:
    from torchtrack.parts import train_parts

    print("Fitting the part models, which takes a minute or more.", flush=True)
    return _tell(train_parts(folder, output, seed=seed))


def _finish(work: FolderRun) -> int:
    with ProgressBar([clip.path for clip in work.clips]) as progress:
        rows = work.run(progress)
    notes = []
    if work.reused:
        notes.append(f"Already done, and kept: {work.reused:,} of {len(work.clips):,} clips.")
    if work.set_apart:
        notes.append(
            "The files of another face's run were kept, so the new ones are named after their "
            "face. The summary and the report now cover only this run."
        )
    return print_rows(rows, work.folder.root, notes)


def _fit(
    fit: Any,
    *,
    dataset: str,
    output: str,
    classes: list[str] | None = None,
    **settings: Any,
) -> int:
    if classes is not None:
        classes = [name for each in classes for name in each.split(",") if name.strip()]
    chosen = {name: settings.pop(name) for name in ("recipe", "model") if name in settings}
    tracker = PointConfig(**settings)
    with ProgressBar([]) as progress:
        result = fit(dataset, output, classes=classes, tracker=tracker, progress=progress, **chosen)
    return _tell(result)


def _tell(result: Any) -> int:
    lines = result.summary()
    for line in lines[:_MOST_LINES]:
        print(printable(line))
    if more := lines[_MOST_LINES:]:
        print(f"... and {len(more):,} more lines")
    return 1 if result.failures else 0
