"""The GPU benchmark's measurements, on real footage. `gpu.py` runs them."""

import os
import sys
import tempfile
import traceback
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import torchtrack as tt
from experiments.benchmarks.accuracy import STARTS, read_marks, score
from experiments.benchmarks.footage import PIECE, Footage
from experiments.benchmarks.measuring import show, timed
from experiments.benchmarks.whole_runs import decode_all, run_command
from torchtrack.io.frames import open_clip

Row = dict[str, Any]
_GIVEN: dict[str, Any] = {"reanchor": False}
# Each tracker and its settings, and the number and the length of its clips.
_TRACKERS: dict[str, tuple[Any, dict[str, Any], int, int]] = {
    "all defaults": (tt.PointTracker, {}, 256, 300),
    "given points": (tt.PointTracker, _GIVEN, 4096, 300),
    "thesis": (tt.PointTracker, _GIVEN | {"method": "thesis"}, 4096, 100),
    "parts, best": (tt.PartTracker, _GIVEN | {"mode": "best"}, 1024, 50),
}


def agreement(footage: Footage, device: str) -> Iterator[Row]:
    """The device beside the CPU: against hand marks, and in boxes, emotions and action units."""
    for name in STARTS:
        video = footage.data / name / f"{name}.mp4"
        marks = read_marks(video.with_name("points.csv"))
        devices = ("cpu", device)
        results = [tt.analyze([video], device=each)[0] for each in devices]
        boxes = [tt.PartTracker(device=each).track(video).boxes for each in devices]
        units = [np.array(list(each.movements.action_units.values())) for each in results]
        row = {"video": name, "device": "cpu", "emotion": results[0].emotion}
        yield row | score(results[0].tracks.points, marks)
        yield (
            row
            | score(results[1].tracks.points, marks)
            | {
                "device": device,
                "emotion": results[1].emotion,
                "same labels (%)": 100
                * np.mean(results[0].reading.labels == results[1].reading.labels),
                "action units' gap": np.nanmean(abs(units[0] - units[1])),
                "boxes' gap, px": float((boxes[0] - boxes[1]).abs().nanmean()),
            }
        )


def resident(footage: Footage, device: str) -> Iterator[Row]:
    """Whole calls of `track` on frames that lie on the device. Clips are windows onto one video."""
    with open_clip(footage.piece("talkingface")) as reader:
        frames = np.array(list(reader))
    found = tt.PointTracker(device=device).track(held := torch.from_numpy(frames).to(device)).points
    for name, (kind, settings, count, length) in _TRACKERS.items():
        firsts = np.arange(2 if device == "cpu" else count) % (PIECE - length)
        tracker, points = kind(device=device, **settings), found[firsts] if settings else None
        tracker.track([held[first : first + 4] for first in firsts], points)
        clips = [held[first : first + length] for first in firsts]
        seconds, _ = timed(partial(tracker.track, clips, points))
        yield {"tracker": name, "clips": len(clips), "frames/s": len(clips) * length / seconds}


def whole_runs(footage: Footage, device: str) -> Iterator[Row]:
    """`torchtrack run` with all defaults, beside decoding alone on all cores."""
    cores, is_rehearsal = len(os.sched_getaffinity(0)), device == "cpu"
    count, times = (2, 1) if is_rehearsal else (8 * cores, 90)
    videos = footage.videos(count)
    decoding = count / timed(partial(decode_all, videos, min(cores, count)))[0]
    for files, pieces in ((videos, count), ([footage.long("talkingface", times)], times)):
        with tempfile.TemporaryDirectory() as output:
            ours, _ = timed(partial(run_command, "run", *files, "-o", output, "--device", device))
        yield {
            "videos": len(files),
            "frames/s": pieces * PIECE / ours,
            "share of decoding's rate (%)": 100 * pieces / ours / decoding,
        }


def main(data: str, folder: str, device: str) -> int:
    """Print each table. Returns how many could not be measured."""
    card = "CPU" if device == "cpu" else torch.cuda.get_device_name()
    print(f"\n# {card}, {os.cpu_count()} cores, torch {torch.__version__}\n", flush=True)
    failures = 0
    for section in (agreement, resident, whole_runs):
        try:
            show(list(section(Footage(Path(data), Path(folder)), device)))
        except Exception:  # the other tables are still worth the card's time
            traceback.print_exc()
            failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
