"""What the part tracker is measured by and against: Dudek's true boxes, and three baselines.

Boxes are (T, 7, 4), by their centres, and NaN where there is none.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torchtrack import InputError
from torchtrack.face.cascade import CascadeFinder
from torchtrack.face.finder import NetworkFinder
from torchtrack.io.picture import Picture
from torchtrack.landmarks import INDEX, NUM_POINTS
from torchtrack.parts.boxes import LIPS, BoxRule, from_corner, to_corner
from torchtrack.tasks import run

# The hand-marked points, and the ones of the 18 that they stand for.
_MARKS = {
    name: name
    for name in ("eye_outer_left", "eye_outer_right", "mouth_left", "mouth_right", "lip_top")
}
_MARKS["below_lower_lip"] = "lip_bottom"


def _boxes(points: np.ndarray) -> Tensor:
    return BoxRule()(torch.from_numpy(points).float())


def network_points(frames: np.ndarray) -> np.ndarray:
    """The landmark network's points (T, 18, 2) in every frame, each framed by the one before."""
    finder = NetworkFinder(torch.device("cpu"))
    points, face = np.full((len(frames), NUM_POINTS, 2), np.nan), None
    for number, picture in enumerate(map(Picture, frames)):
        face = face and run(finder.look(picture, face.region))
        face = face or next(iter(run(finder.search(picture))), None)
        if face:
            points[number] = face.points
    return points


def true_boxes(marks: Path, seen: np.ndarray) -> Tensor:
    """Lips from the hand marks; the rest model-labelled, from the network's points `seen`.

    Frames in which a mark is hidden have no boxes.
    """
    table = pd.read_csv(marks)[: len(seen)]
    marked = np.zeros_like(seen)
    for column, name in _MARKS.items():
        marked[:, INDEX[name]] = table[[f"{column}_x", f"{column}_y"]]
    boxes = _boxes(seen)
    boxes[:, LIPS] = _boxes(marked)[:, LIPS]
    boxes[np.isnan(marked).any((1, 2))] = torch.nan
    return boxes


def haar_points(frames: np.ndarray) -> np.ndarray:
    """The mean face (T, 18, 2) in the cascade's box, which stays put while it finds none."""
    finder, points = CascadeFinder(), np.full((len(frames), NUM_POINTS, 2), np.nan)
    for number, frame in enumerate(frames):
        if faces := run(finder.search(Picture(frame))):
            points[number:] = faces[0].points
    return points


def csrt_boxes(python: str, video: Path, true: Tensor) -> np.ndarray:
    """A CSRT tracker for each part, started from the true boxes."""
    edge = torch.tensor([0.5, 0.5, 0, 0])  # OpenCV's boxes start at a pixel's edge
    with tempfile.TemporaryDirectory() as folder:
        start, output = Path(folder, "start.npy"), Path(folder, "boxes.npy")
        np.save(start, to_corner(true[0]) + edge)
        # Isolated, or the modules beside the script would hide those of the same names.
        command = [
            python,
            "-I",
            Path(__file__).with_name("csrt.py"),
            video,
            len(true),
            start,
            output,
        ]
        try:
            child = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        except OSError as error:
            raise InputError(f"{python}: {error.strerror}") from error
        if child.returncode:
            cause = child.stderr.strip().rpartition("\n")[2]
            raise InputError(f"{python} could not run CSRT, which needs opencv-contrib: {cause}")
        return from_corner(torch.from_numpy(np.load(output)).float() - edge).numpy()
