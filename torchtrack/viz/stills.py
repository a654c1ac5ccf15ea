"""Small pictures of the face in chosen frames, with its points or boxes."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.config import DEFAULT_FPS
from torchtrack.io.frames import open_clip
from torchtrack.io.reader import Frame
from torchtrack.tracks import PartTracks, Tracks
from torchtrack.viz.marks import Layer, draw_marks, marks_of
from torchtrack.viz.report import Still
from torchtrack.viz.spool import FaceSpool

_SIDE = 160
_FRAMES_AT_ONCE = 32


class KeyFrame(NamedTuple):
    """A frame in which the tracks, of a whole recording, have a face; and what it stands for."""

    name: str
    tracks: Tracks | PartTracks
    frame: int


def make_stills(
    source: Any,
    keys: Sequence[KeyFrame],
    *,
    spool: FaceSpool | None = None,
    fps: float = DEFAULT_FPS,
) -> list[Still]:
    """A still for each key frame of one recording, out of the spool or else by seeking."""
    marks = [marks_of(key.tracks, key.frame) for key in keys]
    faces: dict[int, str] = {}
    missing: dict[float, list[int]] = {}
    for index, key in enumerate(keys):
        if spool and (kept := spool.get(key.frame, marks[index])):
            faces[index] = _face_jpeg(kept.image, kept.locate(marks[index]))
        else:
            missing.setdefault(float(key.tracks.timestamps[key.frame]), []).append(index)
    times = sorted(missing)
    for start in range(0, len(times), _FRAMES_AT_ONCE):
        chosen = times[start : start + _FRAMES_AT_ONCE]
        with open_clip(source, fps=fps) as reader:
            for time, image in zip(chosen, reader.pick(chosen), strict=True):
                for index in missing[time]:
                    _, tracks, frame = keys[index]
                    is_known = isinstance(tracks, Tracks)
                    aspect = tracks.pixel_aspect[frame] if is_known else reader.pixel_aspect  # type: ignore[union-attr]
                    faces[index] = _face_jpeg(image, marks[index], float(aspect or 1))
    return [Still(f"{key.name}, frame {key.frame}", faces[at]) for at, key in enumerate(keys)]


def _face_jpeg(image: Frame, marks: NDArray[np.float64], aspect: float = 1.0) -> str:
    """A grey square around the marks, with them drawn on it. `aspect` is that of the pixels."""
    places = marks.reshape(-1, 2)
    low, high = np.fmin.reduce(places), np.fmax.reduce(places)
    extent = min(max(1.4 * max((high - low) * (aspect, 1)), 8), 2 * max(image.shape))
    size, centre = (max(round(extent / aspect), 1), round(extent)), (low + high) / 2
    square: Any = cv2.getRectSubPix(image, size, tuple(centre))
    if square.ndim == 3:
        square = cv2.cvtColor(square, cv2.COLOR_RGB2GRAY)
    smooth = cv2.INTER_AREA if extent > 2 * _SIDE else cv2.INTER_LINEAR
    square = cv2.resize(square, (_SIDE, _SIDE), interpolation=smooth)
    square = cv2.cvtColor(square, cv2.COLOR_GRAY2RGB)
    draw_marks([Layer(square)], (marks - centre) * _SIDE / size + (_SIDE - 1) / 2)
    square = cv2.cvtColor(square, cv2.COLOR_RGB2BGR)
    return base64.b64encode(
        cv2.imencode(".jpg", square, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].data
    ).decode()
