"""A clip with its points or boxes drawn on it, as H.264."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from torchtrack.io.encode import write_video
from torchtrack.io.frames import Reader, open_clip
from torchtrack.io.reader import Frame
from torchtrack.tracks import PartTracks, Tracks
from torchtrack.viz.marks import draw_caption, draw_marks, marks_of


def write_overlay(
    path: str | os.PathLike[str],
    source: Any,
    tracks: Tracks | PartTracks,
    *,
    captions: Sequence[str] | None = None,
) -> None:
    """Decode `source` again and write it with its tracks and a caption for each frame."""
    with open_clip(source, colour=True) as reader:
        write_video(
            path,
            _drawn_frames(reader, tracks, captions),
            timestamps=tracks.timestamps.tolist(),
            fps=reader.fps,
            pixel_aspect=reader.pixel_aspect,
            quality=23,
            preset="ultrafast",  # even so, encoding takes most of the time
        )


def _drawn_frames(
    reader: Reader, tracks: Tracks | PartTracks, captions: Sequence[str] | None
) -> Iterator[Frame]:
    for index, frame in zip(range(len(tracks)), reader, strict=False):
        image: Any = cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB) if frame.ndim == 2 else np.array(frame)
        draw_marks(image, marks_of(tracks, index))
        if captions is not None:
            draw_caption(image, captions[index])
        yield image
