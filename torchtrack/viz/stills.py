"""Small pictures of the face in chosen frames, with its points or boxes."""

import base64
import tempfile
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

_SIDE = 160
# Past this frame, the cost of a seek is small beside that of decoding the clip.
_SPOOLED_FRAMES = 1500
_WHOLE_FRAME = np.eye(2, 3)

View = tuple[Frame, NDArray[np.float64]]  # an image, and the pose (2, 3) from it to the frame


class CropSpool:
    """The tracker's face crops of one clip, in a temporary file.

    Which frames are neutral and peak is known only at the end, and seeking back to them can cost
    half as much as decoding the clip.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._kept: dict[int, tuple[int, tuple[int, ...], bytes]] = {}
        self._end: int | None = 0

    def add(self, frame: int, crop: Frame, pose: NDArray[np.floating]) -> None:
        if frame >= _SPOOLED_FRAMES or self._end is None:
            return
        try:
            is_whole = self._file.write(np.ascontiguousarray(crop).data) == crop.size
        except OSError:
            is_whole = False
        if is_whole:
            self._kept[frame] = self._end, crop.shape, pose.astype(np.float64).tobytes()
        self._end = self._end + crop.size if is_whole else None  # a full disk: seek instead

    def get(self, frame: int) -> View | None:
        if frame not in self._kept:
            return None
        start, shape, pose = self._kept[frame]
        self._file.seek(start)
        crop = np.frombuffer(self._file.read(shape[0] * shape[1]), np.uint8).reshape(shape)
        return crop, np.frombuffer(pose).reshape(2, 3)

    def close(self) -> None:
        self._file.close()


def make_stills(
    source: Any,
    tracks: Tracks | PartTracks,
    frames: Mapping[str, int | None],
    *,
    spool: CropSpool | None = None,
) -> list[Still]:
    """A still for each named frame that has a face, out of the spool or else by seeking."""
    wanted = {name: at for name, at in frames.items() if at is not None and tracks.success[at]}
    views = {at: view for at in wanted.values() if spool and (view := spool.get(at))}
    if missing := sorted(set(wanted.values()) - set(views)):
        with open_clip(source) as reader:
            images = reader.pick(tracks.timestamps[missing].tolist())
        views |= {at: (image, _WHOLE_FRAME) for at, image in zip(missing, images, strict=True)}
    stills = []
    for name, at in wanted.items():
        image = draw_face(views[at], marks_of(tracks, at), _SIDE)
        jpeg = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 82])[1]
        stills.append(Still(f"{name}, frame {at}", base64.b64encode(jpeg.data).decode()))
    return stills


def draw_face(view: View, marks: NDArray[np.float64], side: int) -> Frame:
    """A grey square around the marks, as RGB, with the marks drawn on it."""
    image, pose = view
    if image.ndim == 3:
        image = cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2GRAY)  # type: ignore[assignment]
    marks = (marks - pose[:, 2]) @ np.linalg.inv(pose[:, :2]).T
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
