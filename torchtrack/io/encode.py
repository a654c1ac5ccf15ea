"""Writing H.264 video that browsers play."""

import os
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np

from torchtrack.config import DEFAULT_FPS
from torchtrack.io.atomic import atomic_path
from torchtrack.io.reader import Frame

_TICKS = 90_000


def write_video(
    path: str | os.PathLike[str],
    frames: Iterable[Frame],
    *,
    timestamps: Iterable[float] | None = None,
    fps: float = DEFAULT_FPS,
    pixel_aspect: Fraction | None = None,
    quality: int = 20,
    preset: str = "superfast",
) -> None:
    """Write grey or RGB uint8 frames as an MP4 file, whole or not at all.

    An odd side grows by one pixel. `quality` is x264's CRF, where lower is better.
    """
    times = None if timestamps is None else iter(timestamps)
    with (
        atomic_path(path) as partial,
        av.open(f"file:{partial}", "w", "mp4", container_options={"movflags": "+faststart"}) as out,
    ):
        stream: Any = out.add_stream(
            "libx264",
            rate=Fraction(fps).limit_denominator(1001),
            options={"crf": str(quality), "preset": preset},
        )
        codec = stream.codec_context
        codec.time_base = stream.time_base = Fraction(1, _TICKS)
        codec.thread_count = cv2.getNumThreads()
        codec.thread_type = "AUTO"
        codec.colorspace = 6  # BT.601, which OpenCV converts to
        if pixel_aspect:
            codec.sample_aspect_ratio = pixel_aspect
        start, tick = 0.0, -1
        for index, pixels in enumerate(frames):
            frame = _to_yuv(pixels)
            time = index / fps if times is None else next(times)
            if index == 0:
                stream.width, stream.height, start = frame.width, frame.height, time
            frame.pts = tick = max(round((time - start) * _TICKS), tick + 1)
            frame.time_base = codec.time_base
            _mux(out, stream.encode(frame), fps)
        _mux(out, stream.encode(None), fps)


def _mux(container: Any, packets: list[Any], fps: float) -> None:
    for packet in packets:
        packet.duration = round(_TICKS / fps)  # or players drop the last frame
        container.mux(packet)


def _to_yuv(pixels: Any) -> av.VideoFrame:
    pixels = np.ascontiguousarray(pixels)
    if pixels.ndim == 2:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    height, width = pixels.shape[:2]
    if height % 2 or width % 2:
        pixels = cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    planes: Any = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)
    return av.VideoFrame.from_ndarray(planes, format="yuv420p")
