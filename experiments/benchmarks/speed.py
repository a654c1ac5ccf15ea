"""The CPU speed benchmark: on real footage, side by side with MediaPipe and Lucas-Kanade.

    TORCHTRACK_PEER_PYTHON=peers/bin/python python -m experiments.benchmarks.speed $TORCHTRACK_DATA

Every figure is the median of repeats that alternate with the peer's. See docs/speed.md.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

import torchtrack as tt
from experiments.benchmarks import parts_speed
from experiments.benchmarks.footage import PIECE, Footage
from experiments.benchmarks.measuring import mediapipe, show, timed
from experiments.benchmarks.memory import peak_memory
from experiments.benchmarks.peers import lucas_kanade
from experiments.benchmarks.whole_runs import decode_all, run_command
from torchtrack.io.encode import write_video
from torchtrack.io.frames import open_clip
from torchtrack.io.yuv import Yuv

Row = dict[str, Any]
# Does some work, and returns its seconds a frame.
Contender = Callable[[], float]


@contextmanager
def one_core() -> Iterator[None]:
    """Confine this process and its children, MediaPipe's threads included."""
    cores, threads = os.sched_getaffinity(0), (torch.get_num_threads(), cv2.getNumThreads())
    os.sched_setaffinity(0, {min(cores)})
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)
        torch.set_num_threads(threads[0])
        cv2.setNumThreads(threads[1])


def race(work: str, contenders: dict[str, Contender], repeats: int) -> Iterator[Row]:
    """A row for each contender, with its time as a multiple of the first one's."""
    medians = np.median([[run() for run in contenders.values()] for _ in range(repeats)], 0)
    for name, seconds in zip(contenders, medians, strict=True):
        yield {"work": work, "by": name, "µs a frame": seconds * 1e6, "ratio": seconds / medians[0]}


def each_frame(work: Callable[[], Any], frames: int) -> Contender:
    return lambda: timed(work)[0] / frames


def command(frames: int, *arguments: object) -> Contender:
    """The whole process, with a new output folder."""

    def work() -> float:
        with tempfile.TemporaryDirectory() as output:
            return (
                timed(lambda: run_command(*arguments, "-o", output, "--device", "cpu"))[0] / frames
            )

    return work


def script(kind: str, files: Sequence[Path], frames: int, **settings: Any) -> Contender:
    """OpenCV and MediaPipe, a process a core."""

    def work() -> float:
        seconds, peer = timed(lambda: mediapipe(kind, files, _processes(files), **settings))
        return seconds / frames if peer else np.nan

    return work


def mediapipe_calls(clips: Sequence[np.ndarray]) -> Contender:
    """Only its calls of `process` are timed, and each clip's first, which detects, is left out."""

    def work() -> float:
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, f"{index}.npy") for index in range(len(clips))]
            for file, clip in zip(files, clips, strict=True):
                np.save(file, clip)
            peer = mediapipe("arrays", files)
        return peer.seconds.reshape(len(clips), -1)[:, 1:].mean() if peer else np.nan

    return work


def _processes(files: Sequence[Path]) -> int:
    return min(len(os.sched_getaffinity(0)), len(files))


def _whole_run(work: str, files: list[Path], frames: int, repeats: int) -> Iterator[Row]:
    contenders = {
        "torchtrack": command(frames, "run", *files),
        "MediaPipe script": script("videos", files, frames),
        "decoding alone": each_frame(partial(decode_all, files, _processes(files)), frames),
    }
    return race(work, contenders, repeats)


def folder(footage: Footage, repeats: int) -> Iterator[Row]:
    return _whole_run("`run`, 32 videos of 20 s", footage.videos(32), 32 * PIECE, repeats)


def long(footage: Footage, repeats: int) -> Iterator[Row]:
    for name in ("talkingface", "dudek"):
        yield from _whole_run(
            f"`run`, 5 minutes of {name}", [footage.long(name, 15)], 15 * PIECE, repeats
        )


def four(footage: Footage, repeats: int) -> Iterator[Row]:
    video, frames = footage.long("four", 3), 3 * PIECE
    contenders = {
        "torchtrack": command(frames, "run", video, "--face", "all"),
        "MediaPipe script": script("videos", [video], frames, max_num_faces=4),
    }
    return race("`run --face all`, four people for a minute", contenders, repeats)


def nobody(footage: Footage, repeats: int) -> Iterator[Row]:
    contenders = {
        name: command(3 * PIECE, "run", footage.long(name, 3)) for name in ("nobody", "signer")
    }
    return race("`run`, a minute", contenders, repeats)


def arrays(footage: Footage, repeats: int) -> Iterator[Row]:
    clips = footage.clips(128, 17)
    firsts = tt.PointTracker(device="cpu").track([clip[:1] for clip in clips])
    clips = [clip for clip, first in zip(clips, firsts, strict=True) if first.success[0]]
    starts = [first.points[0].numpy() for first in firsts if first.success[0]]

    def ours(**settings: Any) -> Contender:
        tracker = tt.PointTracker(device="cpu", reanchor=False, **settings)
        tracker.track([clip[:2] for clip in clips], starts)
        return each_frame(partial(tracker.track, clips, starts), 17 * len(clips))

    with one_core():
        contenders = {
            "robust": ours(),
            "thesis": ours(method="thesis"),
            "Lucas-Kanade": each_frame(
                lambda: list(map(lucas_kanade, clips, starts)), 17 * len(clips)
            ),
            "MediaPipe": mediapipe_calls(clips[:16]),
        }
        yield from race(f"`track`, {len(clips)} clips of 17 frames", contenders, max(repeats, 3))


def live(footage: Footage, repeats: int) -> Iterator[Row]:
    with open_clip(footage.piece("talkingface"), colour=True) as reader:
        frames = np.array(list(reader))
    longest: dict[str, float] = {}

    def updates(name: str) -> float:
        stream: Any = getattr(tt, name)(device="cpu")
        getattr(stream, "start", stream.update)(frames[0])
        seconds = [timed(partial(stream.update, frame))[0] for frame in frames[1:]]
        longest[name] = max(*seconds, longest.get(name, 0))
        return float(np.mean(seconds))

    contenders: dict[str, Contender] = {
        n: partial(updates, n) for n in ("PointTracker", "LiveAnalyzer")
    }
    with one_core():
        for row in race("`update`", contenders | {"MediaPipe": mediapipe_calls([frames])}, repeats):
            yield row | {"longest, ms": 1000 * longest.get(row["by"], np.nan)}


def photographs(footage: Footage, repeats: int) -> Iterator[Row]:
    files = footage.photographs(1000)
    contenders = {
        "torchtrack": command(len(files), "run", files[0].parent),
        "MediaPipe script": script("photos", files, len(files)),
    }
    return race("`run`, 1,000 photographs", contenders, repeats)


def overlay(footage: Footage, repeats: int) -> Iterator[Row]:
    video, frames = footage.long("talkingface", 3), 3 * PIECE

    def encode() -> None:
        with tempfile.TemporaryDirectory() as scratch, open_clip(video) as reader:
            pictures = iter(lambda: reader.pictures(1)[0], [])
            write_video(Path(scratch, "copy.mp4"), (Yuv.of(picture) for [picture] in pictures))

    contenders = {
        "`run`": command(frames, "run", video),
        "`run --overlay`": command(frames, "run", video, "--overlay"),
        "decoding and encoding alone": each_frame(encode, frames),
    }
    return race("a minute of video", contenders, repeats)


def parts(footage: Footage, repeats: int) -> Iterator[Row]:
    video, frames = footage.long("talkingface", 5), 5 * PIECE
    yield from race("100 s of video", {"`parts`": command(frames, "parts", video)}, repeats)
    with one_core():
        rates = parts_speed.compare(repeats=repeats)
    for name, rate in rates.items():
        ratio = rates["one_clip"] / rate
        yield {"work": "parts, `best`", "by": name, "µs a frame": 1e6 / rate, "ratio": ratio}


def memory(footage: Footage, repeats: int) -> Iterator[Row]:
    inputs = {
        "1080p, 20 s": footage.piece("1080p"),
        "1080p, 200 s": footage.long("1080p", 10),
        "8 videos of 20 s": footage.videos(8)[0].parent,
    }
    for name, clips in inputs.items():
        with tempfile.TemporaryDirectory() as output:
            largest, together = peak_memory(clips, Path(output))
        yield {"`run`": name, "largest process, MB": largest, "all processes, MB": together}


SECTIONS: dict[str, Callable[[Footage, int], Iterator[Row]]] = {
    each.__name__: each
    for each in (folder, long, four, nobody, arrays, live, photographs, overlay, parts, memory)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the footage for next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        made = Footage(options.data, options.keep or Path(temporary))
        for section in options.only:
            show(list(SECTIONS[section](made, options.repeats)))
