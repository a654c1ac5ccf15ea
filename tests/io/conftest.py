from fractions import Fraction

import av
import numpy as np
import pytest


@pytest.fixture
def numbered():
    """RGB frames that get brighter one by one, with a white top-left corner and some texture."""

    def make(count=12, size=(48, 64)):
        texture = np.random.default_rng(0).integers(0, 9, (count, *size, 1))
        frames = np.repeat(30 + np.arange(count)[:, None, None, None] % 15 * 10 + texture, 3, -1)
        frames[:, : size[0] // 4, : size[1] // 4] = 255
        return frames.astype(np.uint8)

    return make


@pytest.fixture
def encode(tmp_path):
    """Write frames with PyAV alone, in any container, codec and pixel format."""

    def write(
        frames,
        name="clip.mp4",
        codec="libx264",
        pixels="yuv420p",
        *,
        rate=25,
        ticks=None,
        sound=0.0,
        turn=None,
        options=None,
        muxer=None,
        colorspace=None,
        aspect=None,
    ):
        path = tmp_path / name
        with av.open(f"file:{path}", "w", container_options=muxer or {}) as file:
            stream = file.add_stream(codec, rate=rate, options=options or {})
            stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
            stream.codec_context.pix_fmt = pixels
            if ticks is not None:
                stream.codec_context.time_base = Fraction(1, 1000)
            if colorspace:
                stream.codec_context.colorspace = colorspace
            if aspect:
                stream.codec_context.sample_aspect_ratio = Fraction(aspect)
            if turn:
                stream.set_display_rotation(*turn[:1], hflip=turn[1])
            audio = file.add_stream("aac", rate=8000, layout="mono") if sound else None
            for index, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
                frame.pts = index if ticks is None else ticks[index]
                file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
            if audio:
                silence = np.zeros((1, int(8000 * sound)), np.float32)
                samples = av.AudioFrame.from_ndarray(silence, format="fltp", layout="mono")
                samples.sample_rate, samples.pts = 8000, 0
                file.mux(audio.encode(samples) + audio.encode(None))
        return path

    return write
