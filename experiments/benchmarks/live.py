"""Time `LiveAnalyzer.update` beside MediaPipe on one core, and score its blinks.

python -m experiments.benchmarks.live $TORCHTRACK_DATA
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from experiments.benchmarks.measures import score_blinks
from experiments.benchmarks.measuring import mediapipe, show, timed
from torchtrack import LiveAnalyzer, PointTracker


def read_frames(path: Path) -> list[Any]:
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
    return frames


def _row(name: str, seconds: Any) -> dict[str, Any]:
    """The first frame, which searches for the face, is left out."""
    ms = 1000 * np.array(seconds[1:])
    return {"ms a frame": name, "mean": ms.mean(), "median": np.median(ms), "longest": ms.max()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "talkingface"
    frames = read_frames(folder / "talkingface.mp4")
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    threadpool_limits(1)

    live, tracker = LiveAnalyzer(device="cpu"), PointTracker(device="cpu")
    seconds, results = zip(*(timed(partial(live.update, frame)) for frame in frames), strict=True)
    tracker.start(frames[0])
    tracking = [timed(partial(tracker.update, frame))[0] for frame in frames]
    rows = [_row("LiveAnalyzer.update", seconds), _row("PointTracker.update", tracking)]
    with tempfile.TemporaryDirectory() as scratch:
        np.save(
            clip := Path(scratch, "clip.npy"), [cv2.cvtColor(f, cv2.COLOR_RGB2GRAY) for f in frames]
        )
        if peer := mediapipe("arrays", [clip]):
            rows.append(_row("MediaPipe", peer.seconds))
    show(rows)
    found, marked = pd.DataFrame(results)["blink"], pd.read_csv(folder / "points.csv")["blink"]
    print(
        "{} blinks marked, {} found, {} false".format(
            *score_blinks(found.to_numpy(), marked.to_numpy())
        )
    )


if __name__ == "__main__":
    main()
