"""The wall time of everything else that users call, on a tiny input and on a large one.

    python -m experiments.benchmarks.interfaces $TORCHTRACK_DATA

The videos are real, and the data sets synthetic. See docs/speed.md.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2

import torchtrack as tt
from experiments.benchmarks.footage import Footage
from experiments.benchmarks.measuring import show, timed
from experiments.benchmarks.whole_runs import run_command
from torchtrack import training
from torchtrack.io.frames import open_clip
from torchtrack.synthetic.datasets import write_dataset


def _write_frames(video: Path, folder: Path) -> Path:
    folder.mkdir()
    with open_clip(video) as reader:
        for number, frame in enumerate(reader):
            cv2.imwrite(str(folder / f"{number}.png"), frame)
    return folder


def _python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def jobs(scratch: Path, video: Path, subjects: int) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each interface, on a video, or on a data set with `subjects` people."""
    folder = _write_frames(video, scratch / "frames")
    dataset = write_dataset(scratch / "dataset", subjects=subjects)
    yield "`run`", lambda: run_command("run", video, "-o", scratch / "a")
    yield "`run` again, with nothing to do", lambda: run_command("run", video, "-o", scratch / "a")
    yield "`run --overlay`", lambda: run_command("run", video, "-o", scratch / "b", "--overlay")
    yield "`run` on PNG frames", lambda: run_command("run", folder, "-o", scratch / "c")
    yield (
        "`run --method thesis`",
        lambda: run_command("run", video, "-o", scratch / "d", "--method", "thesis"),
    )
    yield (
        "`run --format openface`",
        lambda: run_command("run", video, "-o", scratch / "g", "--format", "openface"),
    )
    yield "`parts`", lambda: run_command("parts", video, "-o", scratch / "e")
    yield "`tt.analyze`", lambda: tt.analyze([video])
    yield "`track`, `causal=True`", lambda: tt.PointTracker(causal=True).track([video])
    yield "`PartTracker.track`", lambda: tt.PartTracker().track([video])
    yield "`train`", lambda: run_command("train", dataset, "-o", scratch / "model.npz")
    yield "`evaluate`", lambda: run_command("evaluate", dataset, "-o", scratch / "f")
    yield "`training.evaluate`, tracks cached", lambda: training.evaluate(dataset, scratch / "f")


def main(data: Path) -> None:
    rows: dict[str, dict[str, Any]] = {}
    for size, subjects in (("tiny, s", 3), ("large, s", 20)):
        with tempfile.TemporaryDirectory() as scratch:
            footage = Footage(data, Path(scratch, "footage"))
            video = data / "gestures/eat.mkv" if subjects == 3 else footage.long("signer", 3)
            for name, work in jobs(Path(scratch), video, subjects):
                rows.setdefault(name, {"interface": name})[size] = timed(work)[0]
    for name, arguments in (
        ("`--help`", ("-m", "torchtrack", "--help")),
        ("`import torch`, for comparison", ("-c", "import torch")),
    ):
        rows[name] = {"interface": name, "tiny, s": timed(partial(_python, *arguments))[0]}
    show(list(rows.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
