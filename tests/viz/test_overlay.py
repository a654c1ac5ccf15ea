"""Overlays keep their source's shapes and colours."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

from torchtrack.tracks import Tracks
from torchtrack.viz.overlay import OverlayWriter

COLOUR = (200, 40, 30)


def square(height, width, aspect=1):
    """A frame in whose middle is a red square, 40 pixels high."""
    frame = np.zeros((height, width, 3), np.uint8)
    reach = round(20 / aspect)
    frame[height // 2 - 20 : height // 2 + 20, width // 2 - reach : width // 2 + reach] = COLOUR
    return frame


def encode(path, frame, *, layout="yuv420p", aspect=1, matrix=6):
    with av.open(path, "w") as out:
        stream = out.add_stream("libx264", rate=25, options={"crf": "5"})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *frame.shape[:2], layout
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        stream.codec_context.colorspace = matrix
        space = "itu709" if matrix == 1 else "itu601"
        for _ in range(3):
            image = av.VideoFrame.from_ndarray(frame, "rgb24")
            out.mux(stream.encode(image.reformat(format=layout, dst_colorspace=space)))
        out.mux(stream.encode(None))
    return path


def overlay(source, places):
    """The overlay's RGB frames, with all of each frame's points at one place."""
    tracks = Tracks(np.repeat(np.array(places, float)[:, None], 18, 1), fps=25)
    face = SimpleNamespace(face=0, tracks=tracks, first_frame=0, caption=lambda row: "")
    writer = OverlayWriter(source)
    writer.write(source.with_name("overlay.mp4"), [face])
    writer.close()
    with av.open(source.with_name("overlay.mp4")) as video:
        assert video.streams.video[0].sample_aspect_ratio in (None, 0, 1)
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


def check_shape_and_mark(frame, side):
    rows, columns = np.nonzero(frame[..., 0] > 100)
    assert (np.ptp(rows) + 1, np.ptp(columns) + 1) == pytest.approx((side, side), abs=2)
    mark = np.argwhere(frame[..., 1] > 100).mean(0)
    assert mark == pytest.approx([rows.mean() - side / 4, columns.mean() + side / 4], abs=1.5)


def test_wide_pixels_are_made_square(tmp_path):
    source = encode(tmp_path / "wide.mp4", square(120, 80, 2), aspect=2)
    frames = overlay(source, [(44.5, 49.5)] * 3)
    assert frames[0].shape == (120, 160, 3)
    check_shape_and_mark(frames[-1], 40)


def test_a_change_of_size_is_fitted_between_bars(tmp_path):
    parts = [encode(tmp_path / f"{width}.ts", square(120, width)) for width in (160, 320)]
    source = tmp_path / "joined.ts"
    source.write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = overlay(source, [(89.5, 49.5)] * 3 + [(169.5, 49.5)] * 3)
    assert [frame.shape for frame in frames] == [(120, 160, 3)] * 6
    check_shape_and_mark(frames[0], 40)
    check_shape_and_mark(frames[-1], 20)


@pytest.mark.parametrize(
    ("layout", "matrix"),
    [("yuv420p", 6), ("yuv420p", 1), ("yuvj420p", 6), ("yuv444p", 6), ("yuv422p10le", 1)],
)
def test_colours_are_kept(tmp_path, layout, matrix):
    size = (121, 161) if layout == "yuv444p" else (120, 160)
    source = encode(tmp_path / "clip.mp4", square(*size), layout=layout, matrix=matrix)
    frames = overlay(source, [(5, 5)] * 3)
    assert frames[0][55:65, 75:85].mean((0, 1)) == pytest.approx(COLOUR, abs=5)
