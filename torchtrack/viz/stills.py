"""Small pictures of the face in chosen frames, with its points or boxes."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.config import DEFAULT_FPS
from torchtrack.io.frames import open_clip
from torchtrack.io.reader import Frame, Reader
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
                    faces[index] = _face_jpeg(image, marks[index], _aspect(keys[index], reader))
    return [Still(f"{key.name}, frame {key.frame}", faces[at]) for at, key in enumerate(keys)]


def _aspect(key: KeyFrame, reader: Reader) -> float:
    if isinstance(key.tracks, Tracks):
        return float(key.tracks.pixel_aspect[key.frame])
    return float(reader.pixel_aspect or 1)


def _face_jpeg(image: Frame, marks: NDArray[np.floating], aspect: float = 1.0) -> str:
    """A grey square around the marks, with them drawn on it. `aspect` is that of the pixels."""
    places = marks.reshape(-1, 2)
    low, high = np.fmin.reduce(places), np.fmax.reduce(places)
    extent = min(max(1.4 * max((high - low) * (aspect, 1)), 8), 2 * max(image.shape))
    size = np.maximum(np.rint([extent / aspect, extent]), 1)
    corner = np.rint((low + high - size + 1) / 2)
    shift = np.column_stack([np.eye(2), -corner])
    square: Any = cv2.warpAffine(image, shift, size.astype(int).tolist(), flags=cv2.INTER_NEAREST)
    if square.ndim == 3:
        square = cv2.cvtColor(square, cv2.COLOR_RGB2GRAY)
    smooth = cv2.INTER_AREA if extent > 2 * _SIDE else cv2.INTER_LINEAR
    square = cv2.resize(square, (_SIDE, _SIDE), interpolation=smooth)
    square = cv2.cvtColor(square, cv2.COLOR_GRAY2RGB)
    draw_marks([Layer(square)], (marks - corner + 0.5) * _SIDE / size - 0.5)
    square = cv2.cvtColor(square, cv2.COLOR_RGB2BGR)
    return base64.b64encode(
        cv2.imencode(".jpg", square, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].data
    ).decode()
