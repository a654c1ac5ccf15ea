"""The progress bar."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from torchtrack.io.frames import open_clip

_SAMPLED_CLIPS = 3
_REDRAW_SECONDS = 0.15


class ProgressBar:
    """Call it with the frames and clips just done. It shows only on a terminal.

    It runs no thread of its own, so that workers can fork while it is up.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._bar: Any = None
        self._frames = self._clips = self._skipped = 0
        self._drawn = 0.0

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}"),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeRemainingColumn(),
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._task = self._bar.add_task("starting", total=None)
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def __call__(self, frames: int, clips: int = 0) -> None:
        self._frames += frames
        self._clips += clips
        if not self._frames:
            self._skipped = self._clips
        if self._bar is None or time.monotonic() < self._drawn + _REDRAW_SECONDS:
            return
        if not self._drawn:
            self._usual_length = _usual_length(self._paths)
        self._drawn = time.monotonic()
        text, total = f"{self._frames:,} frames", None
        if self._paths:
            text = f"{self._clips:,}/{len(self._paths):,} clips, {text}"
            # An estimate, which the count of the clips that are left keeps ahead of the frames.
            left = len(self._paths) - self._clips
            expected = self._usual_length * (len(self._paths) - self._skipped)
            total = max(expected, self._frames + left * self._usual_length / 100 + 1)
        self._bar.update(self._task, description=text, completed=self._frames, total=total)
        self._bar.refresh()


def _usual_length(paths: Sequence[Path]) -> float:
    """A guess at the frames to decode for each clip. Whatever fails here is reported elsewhere."""
    lengths = []
    for path in paths[:: len(paths) // _SAMPLED_CLIPS + 1]:
        with suppress(Exception), open_clip(path) as reader:
            lengths += [reader.length] if reader.length else []
    return sum(lengths) / max(len(lengths), 1) * len(set(paths)) / max(len(paths), 1)
