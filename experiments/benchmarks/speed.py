"""The CPU speed benchmark: ratios to OpenCV's Lucas-Kanade and MediaPipe Face Mesh, side by side.

    TORCHTRACK_PEER_PYTHON=peers/bin/python python -m experiments.benchmarks.speed

Every figure is the median of repeats that alternate with the peer's. See docs/speed.md.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import torch

import torchtrack as tt
from experiments.benchmarks import parts_speed
from experiments.benchmarks.measuring import error, mediapipe, show, there_and_back, timed
from experiments.benchmarks.peers import lucas_kanade
from experiments.benchmarks.whole_runs import decode_all, run_command, write_videos
from torchtrack.synthetic import EMOTIONS, make_clip

Row = dict[str, Any]
# Does some work, and returns its seconds a frame and its tracking error.
Contender = Callable[[], tuple[float, float]]


@contextmanager
def one_core() -> Iterator[None]:
    """Confine this process and its children, MediaPipe's threads included."""
    cores, threads = os.sched_getaffinity(0), torch.get_num_threads()
    os.sched_setaffinity(0, {min(cores)})
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
        torch.set_num_threads(threads)


def race(work: str, contenders: dict[str, Contender], repeats: int) -> Iterator[Row]:
    """A row for each contender, with its time as a multiple of the first one's."""
    turns = np.array([[run() for run in contenders.values()] for _ in range(repeats)])
    medians = np.median(turns, 0)
    for name, (seconds, off) in zip(contenders, medians, strict=True):
        ratio = seconds / medians[0, 0]
        yield {
            "work": work,
            "by": name,
            "µs a frame": seconds * 1e6,
            "time ratio": ratio,
            "error": off,
        }


def clips_of(count: int, frames: int, size: tuple[int, int] = (480, 640)) -> tuple[list[Any], ...]:
    """Grey synthetic clips, each in memory of its own, and their true points.

    They are cut, at different frames, from eight renderings with different faces and motions.
    """
    sources = [
        make_clip(EMOTIONS[seed % 6], frames=40, size=size, seed=200 + seed, grey=True, motion=2)
        for seed in range(min(count, 8 if size[0] < 1000 else 2))
    ]
    numbers = there_and_back(40, frames + count)
    cuts = [(sources[i % len(sources)], numbers[i // 8 : i // 8 + frames]) for i in range(count)]
    return [source.frames[at] for source, at in cuts], [source.points[at] for source, at in cuts]


def tracking(work: Callable[[], Any], truths: list[Any]) -> tuple[float, float]:
    seconds, tracks = timed(work)
    tracks = [getattr(track, "points", track) for track in tracks]
    return seconds / sum(map(len, truths)), error(tracks, truths)


def ours(clips: list[Any], truths: list[Any], **settings: Any) -> Contender:
    tracker = tt.PointTracker(device="cpu", reanchor=False, **settings)
    starts = [truth[0] for truth in truths]
    tracker.track([clip[:2] for clip in clips], starts)
    return partial(tracking, lambda: tracker.track(clips, starts), truths)


def mediapipe_on(clips: list[Any], truths: list[Any], scratch: Path) -> Contender:
    """Only its calls of `process` are timed, and each clip's first, which detects, is left out."""
    files = [scratch / f"{index}.npy" for index in range(len(clips))]
    for file, clip in zip(files, clips, strict=True):
        np.save(file, clip)

    def run() -> tuple[float, float]:
        peer = mediapipe("arrays", files)
        if peer is None:
            return np.nan, np.nan
        return peer.seconds.reshape(len(files), -1)[:, 1:].mean(), error(peer.tracks, truths)

    return run


def in_memory(scratch: Path, repeats: int) -> Iterator[Row]:
    for frames in (20, 100):
        clips, truths = clips_of(128, frames)
        starts = [truth[0] for truth in truths]
        flow = lambda: list(map(lucas_kanade, clips, starts))  # noqa: B023, E731
        contenders: dict[str, Contender] = {
            "robust": ours(clips, truths),
            "thesis": ours(clips, truths, method="thesis"),
            "Lucas-Kanade": partial(tracking, flow, truths),
            "MediaPipe": mediapipe_on(clips[:8], truths[:8], scratch),
        }
        with one_core():
            yield from race(f"`track`, 128 clips of {frames} frames", contenders, repeats)


def live(scratch: Path, repeats: int) -> Iterator[Row]:
    clips, truths = clips_of(1, 900)
    slowest = []

    def update() -> tuple[float, float]:
        tracker = tt.PointTracker(device="cpu")
        tracker.start(clips[0][0])
        seconds, points = zip(
            *(timed(partial(tracker.update, f)) for f in clips[0][1:]), strict=True
        )
        slowest.append(max(seconds))
        return float(np.mean(seconds)), error([torch.stack(points)], [truths[0][1:]])

    with one_core():
        contenders: dict[str, Contender] = {
            "robust": update,
            "MediaPipe": mediapipe_on(clips, truths, scratch),
        }
        yield from race("`update`, 900 frames", contenders, repeats)
    yield {
        "work": "`update`, 900 frames",
        "by": "our slowest frame",
        "µs a frame": max(slowest) * 1e6,
    }


def scaling(scratch: Path, repeats: int) -> Iterator[Row]:
    clips, truths = clips_of(64, 10)
    counts = (96, 384, 1536, 6144)
    with one_core():
        contenders = {f"{n} particles": ours(clips, truths, num_particles=n) for n in counts}
        yield from race("`track`, 64 clips of 10 frames", contenders, repeats)
        sizes = ((480, 640), (1080, 1920), (2160, 3840))
        contenders = {f"{w}x{h}": ours(*clips_of(32, 20, (h, w))) for h, w in sizes}
        yield from race("`track`, 32 clips of 20 frames", contenders, repeats)


def whole_run(count: int, frames: int, scratch: Path, repeats: int) -> Iterator[Row]:
    files, truths = write_videos(scratch / "videos", count=count, frames=frames)
    processes, output = min(len(os.sched_getaffinity(0)), count), scratch / "out"

    def command() -> tuple[float, float]:
        shutil.rmtree(output, ignore_errors=True)
        seconds, _ = timed(lambda: run_command("run", *files, "-o", output, "--device", "cpu"))
        tables = (
            pd.read_csv(output / name) for name in pd.read_csv(output / "summary.csv")["output"]
        )
        tracks = [t.filter(regex="_[xy]$").to_numpy().reshape(-1, 18, 2) for t in tables]
        return seconds / (count * frames), error(tracks, truths)

    def script() -> tuple[float, float]:
        seconds, peer = timed(lambda: mediapipe("videos", files, processes))
        return (
            (seconds / (count * frames), error(peer.tracks, truths)) if peer else (np.nan, np.nan)
        )

    def decoding() -> tuple[float, float]:
        return timed(lambda: decode_all(files, processes))[0] / (count * frames), np.nan

    contenders = {"torchtrack": command, "MediaPipe script": script, "decoding alone": decoding}
    yield from race(f"`run`, {count} x {frames // 30} s", contenders, repeats)


def parts(scratch: Path, repeats: int) -> Iterator[Row]:
    with one_core():
        rates = parts_speed.compare(repeats=repeats)
    for name, rate in rates.items():
        ratio = rates["one_clip"] / rate
        yield {"work": "parts, `best`", "by": name, "µs a frame": 1e6 / rate, "time ratio": ratio}


SECTIONS: dict[str, Callable[[Path, int], Iterator[Row]]] = {
    "memory": in_memory,
    "live": live,
    "scaling": scaling,
    "many": partial(whole_run, 32, 300),
    "long": partial(whole_run, 1, 9000),
    "parts": parts,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for section in options.only:
        with tempfile.TemporaryDirectory() as folder:
            show(list(SECTIONS[section](Path(folder), options.repeats)))
