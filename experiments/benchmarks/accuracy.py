"""Tracking accuracy on real video, beside MediaPipe Face Mesh and Lucas-Kanade.

    python -m experiments.benchmarks.accuracy $TORCHTRACK_DATA

Errors are in percent of the distance between the outer eye corners. See docs/tracking.md.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

import torchtrack as tt
from experiments.benchmarks.measuring import mediapipe, show
from experiments.benchmarks.peers import lucas_kanade
from experiments.sweeps.part_references import true_boxes
from torchtrack.io.frames import open_clip
from torchtrack.landmarks import INDEX, MIRROR, POINT_NAMES, eye_distance
from torchtrack.parts.boxes import LIPS, from_corner, overlap

Row = dict[str, Any]
# Each sequence, and the frames that it is tracked from.
STARTS = {"dudek": (0, 31, 100, 300), "talkingface": (0, 31, 100)}
# How many of each sequence's frames come before a hand covers the face.
UNHIDDEN = {"dudek": 204, "talkingface": 300}
# Pairs of points whose mean distance is a measure.
MEASURES = {
    "mouth width": [("mouth_left", "mouth_right")],
    "mouth opening": [("lip_top", "lip_bottom")],
    "eye opening": [(f"lid_lower_{side}", f"lid_upper_{side}") for side in ("left", "right")],
}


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


def series(points: np.ndarray, measure: str) -> np.ndarray:
    """One of `MEASURES` in each frame."""
    gaps = [points[:, INDEX[first]] - points[:, INDEX[last]] for first, last in MEASURES[measure]]
    return np.linalg.norm(gaps, axis=-1).mean(0) * 100 / eye_distance(points)


def blink_depths(points: np.ndarray, marks: Path) -> list[float]:
    """The least eye opening in each marked blink, as a share of the usual one."""
    opening, is_blink = series(points, "eye opening"), pd.read_csv(marks)["blink"] > 0
    spans = np.flatnonzero(np.diff(np.r_[0, is_blink, 0])).reshape(-1, 2)
    return [float(opening[first:end].min() / np.median(opening)) for first, end in spans]


def _frames(video: Path, *, colour: bool) -> np.ndarray:
    with open_clip(video, colour=colour) as reader:
        return np.array(list(reader))


def _views(frames: np.ndarray, marks: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    yield "as is", frames, marks
    mirrored = marks[:, list(MIRROR)] * [-1, 1] + [frames.shape[2] - 1, 0]
    yield "mirrored", np.ascontiguousarray(frames[:, :, ::-1]), mirrored
    half = [cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for each in frames]
    yield "half size", np.array(half), marks / 2 - 0.25


def marked(data: Path, device: str) -> Iterator[Row]:
    """Against hand marks: from each start, as is, mirrored and at half the size."""
    for name, starts in STARTS.items():
        whole = _frames(data / name / f"{name}.mp4", colour=True)
        for view, frames, marks in _views(whole, read_marks(data / name / "points.csv")):
            for start in starts[: 1 if view == "half size" else None]:
                row: Row = {"sequence": name, "view": view, "start": start}
                ours = tt.PointTracker(device=device).track(frames[start:])
                row |= score(ours.points, marks[start:]) | {"shots": int(ours.shot[-1]) + 1}
                with tempfile.TemporaryDirectory() as scratch:
                    np.save(file := Path(scratch, "clip.npy"), frames[start:])
                    peers = {
                        kind: mediapipe("arrays", [file], refine_landmarks=kind == "refined")
                        for kind in ("plain", "refined")
                    }
                for kind, peer in peers.items():
                    for error in ("median error", "motion error") if peer else ():
                        theirs = score(peer.tracks[0], marks[start:])[error]  # type: ignore[union-attr]
                        row[f"{error} / {kind} mesh's"] = row[error] / theirs
                yield row


def expressions(data: Path, device: str) -> Iterator[Row]:
    """RMS errors against MediaPipe's refined mesh (model-labelled), each series less its median."""
    talking = data / "talkingface/talkingface.mp4"
    sets = {
        "clips": [talking, *sorted(data.glob("clips/*.mp4"))],
        "spoken": sorted(data.glob("spoken/*")),
    }
    for name, files in sets.items():
        peer = mediapipe("videos", files)
        for causal in (False, True):
            results = tt.PointTracker(device=device, causal=causal).track(files)
            row: Row = {"videos": name, "causal": causal}
            for measure in MEASURES if peer else ():
                errors = [
                    ours - np.nanmedian(ours) - (theirs - np.nanmedian(theirs))
                    for tracks, reference in zip(results, peer.tracks if peer else (), strict=True)
                    for ours, theirs in [
                        [series(np.asarray(each), measure) for each in (tracks.points, reference)]
                    ]
                ]
                row[measure] = np.sqrt(np.nanmean(np.concatenate(errors) ** 2))
            anchors = sum(len(tracks.meshes.frames) for tracks in results)
            row["frames with an anchor (%)"] = 100 * anchors / sum(map(len, results))
            if talking in files:
                depths = blink_depths(results[0].points.numpy(), talking.with_name("points.csv"))
                row["lids in the shallowest blink"] = max(depths)
            yield row


def other_trackers(data: Path, device: str) -> Iterator[Row]:
    """Without later frames; and without anchors, from the network's first points or the marks."""
    for name, unhidden in UNHIDDEN.items():
        video, marks = data / name / f"{name}.mp4", read_marks(data / name / "points.csv")
        causal = tt.PointTracker(device=device, causal=True).track(video).points
        yield {"sequence": name, "start": "", "tracker": "causal=True"} | score(causal, marks)
        clip, found = _frames(video, colour=False)[:unhidden], causal[0].numpy()
        for label, start in (
            ("network", found),
            ("marks", np.where(np.isfinite(marks[0]), marks[0], found)),
        ):
            row = {"sequence": name, "start": label}
            for tracker, settings in (
                ("reanchor=False", {"reanchor": False}),
                ("thesis", {"method": "thesis"}),
            ):
                seeded = (
                    tt.PointTracker(seed=seed, device=device, **settings) for seed in range(3)
                )
                scores = [score(each.track(clip, start).points, marks) for each in seeded]
                yield row | {"tracker": tracker} | pd.DataFrame(scores).mean().to_dict()
            yield row | {"tracker": "Lucas-Kanade"} | score(lucas_kanade(clip, start), marks)


def parts(data: Path, device: str) -> Iterator[Row]:
    """The IoU of the shipped part models' lip boxes with those around Dudek's marks."""
    for mode in ("joint", "best"):
        means = []
        for seed in range(3):
            tracker = tt.PartTracker(mode=mode, seed=seed, device=device)
            found = from_corner(tracker.track(data / "dudek/dudek.mp4").boxes)[:, LIPS]
            true = true_boxes(data / "dudek/points.csv", np.ones((len(found), 18, 2)))[:, LIPS]
            means.append(overlap(found, true)[1][true[:, 0].isfinite()].nan_to_num().mean())
        yield {"mode": mode, "lips IoU": float(np.mean(means)), "sd": float(np.std(means))}


SECTIONS: dict[str, Callable[[Path, str], Iterator[Row]]] = {
    each.__name__: each for each in (marked, expressions, other_trackers, parts)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    options = parser.parse_args()
    for section in options.only:
        show(list(SECTIONS[section](options.data, options.device)))
