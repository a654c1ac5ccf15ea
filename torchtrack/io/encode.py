"""Writing H.264 video that browsers play."""

import os
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import av
import numpy as np

from torchtrack.config import DEFAULT_FPS
from torchtrack.io.atomic import atomic_path
from torchtrack.io.machine import core_share
from torchtrack.io.picture import Picture
from torchtrack.io.reader import BT601, Frame
from torchtrack.io.yuv import Yuv

_TICKS = 90_000


def write_video(
    path: str | os.PathLike[str],
    frames: Iterable[Frame | Yuv],
    *,
    timestamps: Iterable[float] | None = None,
    fps: float = DEFAULT_FPS,
    pixel_aspect: Fraction | None = None,
    quality: int = 20,
    preset: str = "superfast",
    colour_space: int = BT601,
) -> None:
    """Write grey or RGB uint8 frames, or `Yuv` ones in `colour_space`, as an MP4 file.

    It appears whole or not at all. An odd side grows by one pixel.
    `quality` is x264's CRF, where lower is better.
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
        codec.thread_count = core_share()
        codec.thread_type = "AUTO"
        codec.colorspace = colour_space
        if pixel_aspect:
            codec.sample_aspect_ratio = pixel_aspect
        start, tick = 0.0, -1
        for index, pixels in enumerate(frames):
            yuv = pixels if isinstance(pixels, Yuv) else Yuv.of(Picture(np.asarray(pixels)))
            frame = av.VideoFrame.from_numpy_buffer(yuv.buffer, format="yuv420p")
            time = index / fps if times is None else next(times)
            if index == 0:
                codec.width, codec.height, start = frame.width, frame.height, time
            frame.pts = tick = max(round((time - start) * _TICKS), tick + 1)
            frame.time_base = codec.time_base
            _mux(out, stream.encode(frame), fps)
        _mux(out, stream.encode(None), fps)


def _mux(container: Any, packets: list[Any], fps: float) -> None:
    for packet in packets:
        packet.duration = round(_TICKS / fps)  # or players drop the last frame
        container.mux(packet)
