"""Tracking accuracy on hand-marked video, beside Lucas-Kanade and MediaPipe Face Mesh.

    python -m experiments.benchmarks.accuracy $TORCHTRACK_DATA

Errors are in percent of the distance between the outer eye corners. See docs/tracking.md.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import torchtrack as tt
from experiments.benchmarks.measuring import mediapipe, show
from experiments.benchmarks.peers import lucas_kanade
from experiments.sweeps.part_references import true_boxes
from torchtrack.io.frames import open_clip
from torchtrack.landmarks import POINT_NAMES, eye_distance
from torchtrack.parts.boxes import LIPS, from_corner, overlap

# Each sequence, and how many of its frames come before a hand covers the face.
SEQUENCES = {"dudek": 204, "talkingface": 300}


def read_marks(file: Path) -> np.ndarray:
    """The hand-marked points (T, 18, 2); NaN for those that the set lacks or the frame hides."""
    columns = [f"{name}_{axis}" for name in POINT_NAMES for axis in "xy"]
    return pd.read_csv(file).reindex(columns=columns).to_numpy(float).reshape(-1, 18, 2)


def score(points: Any, marks: np.ndarray) -> dict[str, float]:
    """Over the frames that have every mark. A frame without points is a miss."""
    marks = marks[: len(points)]
    offsets = (np.asarray(points) - marks)[:, np.isfinite(marks[0, :, 0])]
    offsets *= 100 / eye_distance(marks)[:, None, None]
    is_whole = np.isfinite(marks).sum((1, 2)) == np.isfinite(marks[0]).sum()
    errors = np.nan_to_num(np.linalg.norm(offsets, axis=2).mean(1), nan=np.inf)[is_whole]
    motion = np.linalg.norm(np.diff(offsets, axis=0), axis=2).mean(1)
    return {
        "frames": len(errors),
        "within 10 (%)": 100 * np.mean(errors <= 10),
        "median error": np.median(errors),
        "motion error": np.nanmean(motion),
    }


def measure(data: Path, device: str, seeds: int) -> Iterator[dict[str, Any]]:
    """A row for each sequence, start and tracker; ours are means over the seeds."""
    for name, unhidden in SEQUENCES.items():
        video, marks = data / name / f"{name}.mp4", read_marks(data / name / "points.csv")
        with open_clip(video) as reader:
            frames = np.array(list(reader))

        def ours(clip: Any, start: Any, marks: Any = marks, **settings: Any) -> dict[str, float]:
            trackers = (tt.PointTracker(seed=s, device=device, **settings) for s in range(seeds))
            runs = [score(tracker.track([clip], [start])[0].points, marks) for tracker in trackers]
            return pd.DataFrame(runs).mean().to_dict()

        row = {"sequence": name, "start": "none given"}
        yield row | {"tracker": "robust"} | ours(frames, None)
        if peer := mediapipe("videos", [video]):
            yield row | {"tracker": "MediaPipe"} | score(peer.tracks[0], marks)

        found = tt.PointTracker(device=device).track([frames[:1]])[0].points[0].numpy()
        marked = np.where(np.isfinite(marks[0]), marks[0], found)
        for label, start in (("the network's", found), ("the marks", marked)):
            row, clip = {"sequence": name, "start": label}, frames[:unhidden]
            yield row | {"tracker": "robust, reanchor=False"} | ours(clip, start, reanchor=False)
            yield row | {"tracker": "thesis"} | ours(clip, start, method="thesis")
            yield row | {"tracker": "Lucas-Kanade"} | score(lucas_kanade(clip, start), marks)


def measure_parts(data: Path, device: str, seeds: int) -> Iterator[dict[str, Any]]:
    """The IoU of the shipped part models' lip boxes with those around Dudek's marks."""
    for mode in ("joint", "best"):
        means = []
        for seed in range(seeds):
            tracker = tt.PartTracker(mode=mode, seed=seed, device=device)
            found = from_corner(tracker.track([data / "dudek/dudek.mp4"])[0].boxes)[:, LIPS]
            true = true_boxes(data / "dudek/points.csv", np.ones((len(found), 18, 2)))[:, LIPS]
            means.append(overlap(found, true)[1][true[:, 0].isfinite()].nan_to_num().mean())
        yield {"mode": mode, "lips IoU": float(np.mean(means)), "sd": float(np.std(means))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for rows in (measure, measure_parts):
        show(list(rows(options.data, options.device, options.seeds)))
