"""The trackers that torchtrack is measured against.

MediaPipe 0.10.21 needs an environment of its own, so it runs as a child process:
`python peers.py JOB ...`. This file therefore imports nothing from torchtrack.
"""

import json
import sys
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np


def lucas_kanade(frames: Any, points: np.ndarray) -> np.ndarray:
    """OpenCV's pyramidal Lucas-Kanade, with its defaults, through grey frames: (T, P, 2)."""
    track = [np.ascontiguousarray(points, np.float32)]
    for before, after in pairwise(frames):
        track.append(cv2.calcOpticalFlowPyrLK(before, after, track[-1], None)[0])  # type: ignore[call-overload]
    return np.array(track)


def _face_mesh(**settings: Any) -> Any:
    import mediapipe

    return mediapipe.solutions.face_mesh.FaceMesh(**{"refine_landmarks": True} | settings)


def _landmarks(mesh: Any, rgb: np.ndarray, wanted: list[int]) -> np.ndarray:
    """Those of the first face."""
    faces = mesh.process(rgb).multi_face_landmarks
    if not faces:
        return np.full((len(wanted), 2), np.nan)
    marks = faces[0].landmark
    return np.array([(marks[i].x, marks[i].y) for i in wanted]) * rgb.shape[1::-1] - 0.5


def mediapipe_videos(files: list[str], wanted: list[int], output: str, **settings: Any) -> None:
    """Decode each video with OpenCV, and save the wanted landmarks (T, L, 2) of each."""
    tracks: list[np.ndarray] = []
    for file in files:
        video, track = cv2.VideoCapture(file), []
        with _face_mesh(**settings) as mesh:
            while (frame := video.read()[1]) is not None:
                track.append(_landmarks(mesh, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), wanted))
        tracks.append(np.array(track))
    np.savez(output, *tracks)


def mediapipe_photos(files: list[str], wanted: list[int], output: str) -> None:
    """The same for photographs, in static mode, as one track."""
    with _face_mesh(static_image_mode=True) as mesh:
        images = (cv2.cvtColor(cv2.imread(file), cv2.COLOR_BGR2RGB) for file in files)  # type: ignore[arg-type]
        np.savez(output, np.array([_landmarks(mesh, image, wanted) for image in images]))


def mediapipe_arrays(files: list[str], wanted: list[int], output: str, **settings: Any) -> None:
    """The same for grey or RGB clips in .npy files. Also saves the seconds that `process` took."""
    tracks: list[np.ndarray] = []
    seconds = []
    for file in files:
        clip, track = np.load(file), []
        with _face_mesh(**settings) as mesh:
            for frame in clip if clip.ndim == 4 else clip[..., None].repeat(3, 3):
                began = time.perf_counter()
                track.append(_landmarks(mesh, frame, wanted))
                seconds.append(time.perf_counter() - began)
        tracks.append(np.array(track))
    np.savez(output, *tracks, seconds=seconds)


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    kinds: dict[str, Any] = {
        "videos": mediapipe_videos,
        "photos": mediapipe_photos,
        "arrays": mediapipe_arrays,
    }
    kinds[job.pop("kind")](**job)
