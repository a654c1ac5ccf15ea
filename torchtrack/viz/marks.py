"""Drawing points, boxes and captions on an RGB image or on the planes of a video frame."""

import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.io.yuv import BLACK, GREY, Yuv
from torchtrack.landmarks import POINT_NAMES, eye_distance
from torchtrack.tracks import PART_NAMES, PartTracks, Tracks
from torchtrack.viz.colours import region_colour

_SHIFT = 4  # bits of sub-pixel precision
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
_WHITE = 235


class Layer(NamedTuple):
    """An RGB image, or the plane of a `Yuv` frame with this index."""

    pixels: Any
    plane: int | None = None


def layers_of(frame: Yuv) -> list[Layer]:
    return [Layer(pixels, plane) for plane, pixels in enumerate(frame.planes)]


def marks_of(tracks: Tracks | PartTracks, frame: int) -> NDArray[np.float64]:
    """A frame's points (18, 2), or the corners (7, 4, 2) of its boxes. NaN where there are none."""
    if isinstance(tracks, Tracks):
        return tracks.points.numpy()[frame].astype(np.float64)
    boxes = tracks.boxes.numpy()[frame]
    return boxes[:, None, :2] + boxes[:, None, 2:] * _CORNERS


def draw_marks(layers: Sequence[Layer], marks: NDArray[np.float64]) -> None:
    """Draw what `marks_of` gave for a frame with a face, at a size that follows the face."""
    places = (marks * 2**_SHIFT).clip(-(2**28), 2**28)
    if marks.ndim == 3:
        known = np.flatnonzero(np.isfinite(marks).all((1, 2)))
        width = np.ptp(marks[0, :, 0]) / 45
        for pixels, plane in layers:
            shrink, colours = 2 if plane else 1, _colours(PART_NAMES, plane)
            for part in known:
                corners = [(places[part] / shrink).round().astype(np.int32)]
                weight = max(1, round(width / shrink))
                cv2.polylines(pixels, corners, True, colours[part], weight, cv2.LINE_AA, _SHIFT)
        return
    radius = round(max(float(eye_distance(marks)) / 42, 1.2) * 2**_SHIFT)
    centres = places.round().astype(np.int32).tolist()
    for pixels, plane in layers:
        # One more bit of precision halves the coordinates. Colour has no sharp edges to smooth.
        style = (cv2.LINE_8, _SHIFT + 1) if plane else (cv2.LINE_AA, _SHIFT)
        for centre, colour in zip(centres, _colours(POINT_NAMES, plane), strict=True):
            cv2.circle(pixels, centre, radius, colour, -1, *style)


def draw_caption(frame: Yuv, text: str, scale: float, centre: Sequence[float] = (0, 0)) -> None:
    """Write white on black around a place (x, y), moved as far as keeps it in the frame."""
    luma, *colour = frame.planes
    label = _label(text, scale)[: luma.shape[0], : luma.shape[1]]
    top, left = (
        int(min(max(middle - side / 2, 0), room - side)) // 2 * 2
        for middle, side, room in zip(centre[::-1], label.shape, luma.shape, strict=True)
    )
    bottom, right = top + label.shape[0], left + label.shape[1]
    luma[top:bottom, left:right] = label
    for plane in colour:
        plane[top // 2 : bottom // 2, left // 2 : right // 2] = GREY


@lru_cache(256)
def _label(text: str, scale: float) -> NDArray[np.uint8]:
    """The luma of a caption, with even sides. The font has only ASCII."""
    text = unicodedata.normalize("NFKD", text)
    text = "".join(each for each in text if not unicodedata.combining(each))
    text = text.encode("ascii", "replace").decode()
    weight = max(1, round(1.6 * scale))
    (width, height), below = cv2.getTextSize(text, _FONT, scale, weight)
    margin = height // 3
    label = np.full([(side // 2 + margin) * 2 for side in (height + below, width)], BLACK, np.uint8)
    cv2.putText(label, text, (margin, margin + height), _FONT, scale, _WHITE, weight, cv2.LINE_AA)
    return label


@cache
def _colours(names: tuple[str, ...], plane: int | None) -> list[Any]:
    colours = [region_colour(name) for name in names]
    if plane is None:
        return colours
    swatches = (np.full((2, 2, 3), colour, np.uint8) for colour in colours)
    return [int(cv2.cvtColor(each, cv2.COLOR_RGB2YUV_I420).flat[3 + plane]) for each in swatches]
