"""OpenCV's CSRT tracker on a few boxes: `python csrt.py VIDEO FRAMES START.npy OUTPUT.npy`.

CSRT is in OpenCV's contrib build, which can't share an environment with the headless one. So this
runs as a child process, and imports nothing from torchtrack.
"""

import sys

import cv2
import numpy as np


def track(video: str, frames: int, start: np.ndarray) -> np.ndarray:
    """Boxes (T, P, 4) as left, top, width and height, from the first frame's; NaN where lost."""
    capture = cv2.VideoCapture(video)
    first = capture.read()[1]
    trackers = [cv2.TrackerCSRT_create() for _ in start]  # type: ignore[attr-defined]
    for tracker, box in zip(trackers, start, strict=True):
        tracker.init(first, box.round().astype(int).tolist())
    boxes = [start]
    while len(boxes) < frames and (frame := capture.read()[1]) is not None:
        results = (tracker.update(frame) for tracker in trackers)
        boxes.append(np.array([box if found else [np.nan] * 4 for found, box in results]))
    return np.array(boxes)


if __name__ == "__main__":
    np.save(sys.argv[4], track(sys.argv[1], int(sys.argv[2]), np.load(sys.argv[3])))
