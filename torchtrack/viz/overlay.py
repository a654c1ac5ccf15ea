"""A clip with its faces' points or boxes drawn on it, as H.264 in square pixels."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from torchtrack.config import DEFAULT_FPS
from torchtrack.io.frames import Reader, open_clip
from torchtrack.io.picture import Picture
from torchtrack.io.yuv import Yuv
from torchtrack.landmarks import widen
from torchtrack.viz.marks import draw_caption, draw_marks, layers_of, marks_of


class Captioned(Protocol):
    """A face's tracks from `first_frame` of a recording on, and what to say in each row."""

    face: int | None
    tracks: Any
    first_frame: int

    def caption(self, row: int) -> str: ...


class OverlayWriter:
    """Writes overlays of one recording. Windows in order of time share one decoding."""

    def __init__(self, source: Any, *, fps: float = DEFAULT_FPS) -> None:
        self._source, self._fps = source, fps
        self._reader: Reader | None = None
        self._next_frame = 0

    def write(
        self,
        path: str | os.PathLike[str],
        faces: Sequence[Captioned],
        *,
        numbered: bool = False,
        remark: str = "",
    ) -> None:
        """Write the frames that the faces share, with `remark` in the corner.

        A face's caption stands there too, or if `numbered` beneath the face, after its number.
        """
        from torchtrack.io.encode import write_video  # FFmpeg is slow to load

        first, times = faces[0].first_frame, faces[0].tracks.timestamps.tolist()
        if self._reader is None or self._next_frame > first:
            self.close()
            self._reader = open_clip(self._source, fps=self._fps)
        pictures = self._pictures(self._reader, first, first + len(times))
        write_video(
            path,
            _drawn(pictures, faces, numbered, remark),
            timestamps=times,
            fps=self._reader.fps,
            colour_space=self._reader.colour_space,
            quality=23,
            preset="ultrafast",  # even so, encoding takes most of the time
        )

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader, self._next_frame = None, 0

    def _pictures(self, reader: Reader, first: int, stop: int) -> Iterator[Picture]:
        while self._next_frame < stop and (pictures := reader.pictures(1)[0]):
            self._next_frame += 1
            if self._next_frame > first:
                yield pictures[0]


def _drawn(
    pictures: Iterator[Picture], faces: Sequence[Captioned], numbered: bool, remark: str
) -> Iterator[Yuv]:
    """The frames, all in the size of the first."""
    size: Any = None
    found = [face.tracks.success.numpy() for face in faces]
    for row, picture in enumerate(pictures):
        frame, scale, corner = Yuv.of(picture), 1, 0
        size = size or frame.planes[0].shape
        if frame.planes[0].shape != size:
            frame, scale, corner = frame.within(*size)
        lettering = max(min(size) / 750, 0.35)
        for face in (face for face, success in zip(faces, found, strict=True) if success[row]):
            marks = (widen(marks_of(face.tracks, row), picture.aspect) + 0.5) * scale + corner - 0.5
            draw_marks(layers_of(frame), marks)
            if numbered:
                _draw_number(frame, f"{face.face}: {face.caption(row)}", marks, lettering)
        if text := ": ".join(filter(None, [remark, "" if numbered else faces[0].caption(row)])):
            draw_caption(frame, text, lettering)
        yield frame


def _draw_number(frame: Yuv, text: str, marks: Any, largest: float) -> None:
    places = marks.reshape(-1, 2)
    (left, top), (right, bottom) = np.fmin.reduce(places), np.fmax.reduce(places)
    extent = max(right - left, bottom - top)
    scale = min(max(round(extent / 160, 1), 0.35), largest)
    draw_caption(frame, text, scale, ((left + right) / 2, bottom + 0.35 * extent + 20 * scale))
