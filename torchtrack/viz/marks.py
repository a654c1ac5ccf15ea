"""Drawing points, boxes and a caption on an RGB image."""

import unicodedata
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.landmarks import POINT_NAMES, eye_distance
from torchtrack.tracks import PART_NAMES, PartTracks, Tracks
from torchtrack.viz.colours import region_colour

_SHIFT = 4  # bits of sub-pixel precision
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def marks_of(tracks: Tracks | PartTracks, frame: int) -> NDArray[np.float64]:
    """A frame's points (18, 2), or the corners (7, 4, 2) of its boxes. NaN where there are none."""
    if isinstance(tracks, Tracks):
        return tracks.points[frame].numpy().astype(np.float64)
    boxes = tracks.boxes[frame].numpy()
    return boxes[:, None, :2] + boxes[:, None, 2:] * np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])


def draw_marks(image: Any, marks: NDArray[np.float64]) -> None:
    """Draw what `marks_of` gave, at a size that follows the face."""
    fixed = np.nan_to_num(marks * 2**_SHIFT).clip(-(2**28), 2**28).round().astype(np.int32)
    if marks.ndim == 3:
        width = max(1, round(np.ptp(fixed[0, :, 0]) / 2**_SHIFT / 45))
        for name, corners, known in zip(PART_NAMES, fixed, np.isfinite(marks), strict=True):
            if known.all():
                cv2.polylines(
                    image, [corners], True, region_colour(name), width, cv2.LINE_AA, _SHIFT
                )
    elif np.isfinite(marks).all():
        radius = round(max(float(eye_distance(marks)) / 42, 1.2) * 2**_SHIFT)
        for name, centre in zip(POINT_NAMES, fixed.tolist(), strict=True):
            cv2.circle(image, centre, radius, region_colour(name), -1, cv2.LINE_AA, _SHIFT)


def draw_caption(image: Any, text: str) -> None:
    """Write white on black in the top-left corner. The font has only ASCII."""
    text = unicodedata.normalize("NFKD", text)
    text = "".join(each for each in text if not unicodedata.combining(each))
    text = text.encode("ascii", "replace").decode()
    scale = max(min(image.shape[:2]) / 750, 0.35)
    weight = max(1, round(1.6 * scale))
    (width, height), below = cv2.getTextSize(text, _FONT, scale, weight)
    margin = height // 2
    image[: height + below + 2 * margin, : width + 2 * margin] //= 4
    origin = (margin, margin + height)
    cv2.putText(image, text, origin, _FONT, scale, (255, 255, 255), weight, cv2.LINE_AA)
