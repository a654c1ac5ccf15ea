"""Small pictures of the face in chosen frames, with its points or boxes."""

import base64
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.io.frames import open_clip
from torchtrack.io.reader import Frame
from torchtrack.tracks import PartTracks, Tracks
from torchtrack.viz.marks import draw_marks, marks_of
from torchtrack.viz.report import Still
from torchtrack.viz.spool import Cutout, FaceSpool

_SIDE = 160


def make_stills(
    source: Any,
    tracks: Tracks | PartTracks,
    frames: Mapping[str, int | None],
    *,
    spool: FaceSpool | None = None,
) -> list[Still]:
    """A still for each named frame that has a face, out of the spool or else by seeking."""
    wanted = {name: at for name, at in frames.items() if at is not None and tracks.success[at]}
    marks = {at: marks_of(tracks, at) for at in wanted.values()}
    views = {at: view for at in marks if spool and (view := spool.get(at, marks[at]))}
    if missing := sorted(set(marks) - set(views)):
        with open_clip(source) as reader:
            images = reader.pick(tracks.timestamps[missing].tolist())
        views |= {at: Cutout(image) for at, image in zip(missing, images, strict=True)}
    stills = []
    for name, at in wanted.items():
        image = _draw_face(views[at], marks[at], _SIDE)
        jpeg = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 82])[1]
        stills.append(Still(f"{name}, frame {at}", base64.b64encode(jpeg.data).decode()))
    return stills


def _draw_face(view: Cutout, marks: NDArray[np.float64], side: int) -> Frame:
    """A grey square around the marks, as RGB, with the marks drawn on it."""
    image = view.image
    if image.ndim == 3:
        image = cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2GRAY)  # type: ignore[assignment]
    marks = view.locate(marks)
    low, high = np.nanmin(marks.reshape(-1, 2), 0), np.nanmax(marks.reshape(-1, 2), 0)
    extent = int(np.clip(1.4 * max(high - low), 8, 2 * max(image.shape)))
    centre = (low + high) / 2
    square = cv2.getRectSubPix(image, (extent, extent), tuple(centre))
    smooth = cv2.INTER_AREA if extent > side else cv2.INTER_CUBIC
    square = cv2.cvtColor(
        cv2.resize(square, (side, side), interpolation=smooth), cv2.COLOR_GRAY2RGB
    )
    draw_marks(square, (marks - centre) * side / extent + (side - 1) / 2)
    return square  # type: ignore[return-value]
