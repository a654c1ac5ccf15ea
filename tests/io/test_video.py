import io

import av
import numpy as np
import pytest
from PIL import Image

from torchtrack.errors import InputError
from torchtrack.io.encode import write_video
from torchtrack.io.frames import open_clip

FORMATS = [
    ("a.mp4", "libx264", "yuv420p"),
    ("a.mov", "libx264", "yuv444p"),
    ("a.mkv", "libx264", "yuv420p10le"),
    ("a.mkv", "libx264rgb", "rgb24"),
    ("a.mp4", "libx265", "yuv420p"),
    ("a.ts", "libx264", "yuv420p"),
    ("a.flv", "libx264", "yuv420p"),
    ("a.h264", "libx264", "yuv420p"),
    ("a.avi", "libx264", "yuv420p"),
    ("a.avi", "mpeg4", "yuv420p"),
    ("a.avi", "mjpeg", "yuvj422p"),
    ("a.avi", "rawvideo", "yuyv422"),
    ("a.avi", "rawvideo", "bgr24"),
    ("a.mov", "prores_ks", "yuv422p10le"),
    ("a.mov", "png", "rgba"),
    ("a.mkv", "ffv1", "gray"),
    ("a.mkv", "ffv1", "gray16le"),
    ("a.mkv", "ffv1", "gbrp10le"),
    ("a.webm", "libvpx-vp9", "yuv420p"),
    ("a.mpg", "mpeg2video", "yuv420p"),
    ("a.wmv", "wmv2", "yuv420p"),
    ("a.y4m", "wrapped_avframe", "yuv420p"),
]


def read_all(path, **options):
    with open_clip(path, **options) as reader:
        frames, times = reader.read(10_000)
        assert reader.size == frames[0].shape[:2]
        return np.stack(frames), times, reader.damage


def likeness(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


@pytest.mark.parametrize(("name", "codec", "pixels"), FORMATS)
def test_every_format_gives_every_frame_at_its_time(encode, numbered, name, codec, pixels):
    source = numbered()
    path = encode(source, name, codec, pixels)
    frames, times, damage = read_all(path)
    assert damage is None
    assert frames.shape == source.shape[:3]
    assert likeness(frames, source[..., 0]) > 0.99
    np.testing.assert_allclose(times - times[0], np.arange(12) / 25, atol=1e-3)
    assert np.abs(read_all(path, colour=True)[0].astype(int) - source).mean() < 4
    with open_clip(path) as reader:
        np.testing.assert_array_equal(reader.pick(times[[9, 0, 4, 11]]), frames[[9, 0, 4, 11]])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_pick_finds_any_frames_across_key_frames(encode, numbered, name):
    path = encode(numbered(60), name, options={"g": "16", "x264-params": "b-adapt=0"})
    frames, times, _ = read_all(path)
    for seed in range(15):
        chosen = np.random.default_rng(seed).integers(max(seed * 4 - 4, 0), seed * 4 + 4, 3)
        with open_clip(path) as reader:
            np.testing.assert_array_equal(reader.pick(times[chosen]), frames[chosen])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_come_upright(encode, numbered, degrees, mirrored):
    upright = numbered(3)
    stored = np.rot90(upright[:, :, ::-1] if mirrored else upright, -degrees // 90, (1, 2))
    path = encode(stored, turn=(degrees, mirrored))
    assert likeness(read_all(path)[0], upright[..., 0]) > 0.99
    assert read_all(path, colour=True)[0].shape == upright.shape


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_variable_frame_rate_keeps_true_times(encode, numbered, name):
    ticks = [0, 33, 67, 300, 310, 320, 900, 933, 2000, 2004, 2008, 2500]
    _, times, damage = read_all(encode(numbered(), name, ticks=ticks))
    np.testing.assert_allclose(times, np.array(ticks) / 1000, atol=1e-6)
    assert damage is None


def test_high_frame_rate(encode, numbered):
    np.testing.assert_allclose(read_all(encode(numbered(), rate=240))[1], np.arange(12) / 240)


@pytest.mark.parametrize("size", [(47, 63), (2160, 3840)])
def test_odd_and_large_sizes(encode, numbered, size):
    source = numbered(2, size)
    frames = read_all(encode(source, pixels="yuv444p", options={"preset": "ultrafast"}))[0]
    assert frames.shape == (2, *size)
    assert likeness(frames[:, ::9, ::9], source[:, ::9, ::9, 0]) > 0.99


def test_tags_need_not_be_utf_8(encode, numbered):
    path = encode(numbered(), "a.avi", "mpeg4")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    frames, _, damage = read_all(path)
    assert (len(frames), damage) == (12, None)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flv", "a.ts", "a.avi", "a.wmv"])
def test_longer_sound_is_not_damage(encode, numbered, name):
    frames, _, damage = read_all(encode(numbered(), name, sound=2))
    assert (len(frames), damage) == (12, None)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.webm", "libvpx-vp9"),
        ("a.wmv", "wmv2"),
    ],
)
def test_a_cut_off_video_keeps_its_first_frames_and_says_so(encode, name, codec):
    noise = np.random.default_rng(0).integers(0, 255, (50, 48, 64, 3), np.uint8)
    path = encode(noise, name, codec, muxer={"movflags": "faststart"})
    whole = read_all(path)[0]
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    frames, _, damage = read_all(path)
    assert 10 < len(frames) < 45
    np.testing.assert_array_equal(frames[:8], whole[:8])
    assert "cut off" in damage


def test_decoding_carries_on_past_damage(encode):
    noise = np.random.default_rng(0).integers(0, 255, (50, 48, 64, 3), np.uint8)
    path = encode(noise, options={"g": "10"})
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 4000] = bytes(4000)
    path.write_bytes(content)
    _, times, damage = read_all(path)
    assert times[-1] == pytest.approx(49 / 25)
    assert "damaged" in damage


def test_a_change_of_size_distorts_nothing(encode, numbered, tmp_path):
    parts = [encode(numbered(4, size), f"{size[0]}.h264") for size in [(48, 64), (96, 128)]]
    (tmp_path / "both.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    with open_clip(tmp_path / "both.h264") as reader:
        assert [frame.shape for frame in reader] == [(48, 64)] * 4 + [(96, 128)] * 4


@pytest.mark.parametrize("name", ["é (1) 顔.mp4", "12:30 %d.mp4", "concat:a.mp4", "-x.mp4"])
def test_any_name_is_a_local_file(encode, numbered, tmp_path, monkeypatch, name):
    encode(numbered()).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(read_all(name)[0]) == 12


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"not a video" * 99, "not a video"),
        ("a.nfo", b"some notes\n" * 999, "video"),
        ("a.mp4", b"ffconcat version 1.0\nfile clip.mp4\n", "video"),
        ("a.mp4", None, "no such file"),
    ],
    ids=["empty", "garbage", "text", "playlist", "missing"],
)
def test_what_is_not_a_video_is_refused(encode, numbered, tmp_path, name, content, cause):
    encode(numbered())
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        open_clip(tmp_path / name)


def test_a_frame_past_the_limit_is_refused(encode, numbered):
    with pytest.raises(InputError, match="16,384 pixels; got 16400x16"):
        open_clip(encode(numbered(1, (16, 16400)), "a.mkv", "ffv1"))


def test_written_video_is_h264_with_the_given_times_and_colours(tmp_path):
    frames = np.zeros((5, 31, 41, 3), np.uint8) + np.array([200, 60, 30], np.uint8)
    times = [2.0, 2.1, 2.15, 2.5, 2.6]
    write_video(tmp_path / "a.mp4", frames, timestamps=times)
    with av.open(tmp_path / "a.mp4") as file:
        assert file.streams.video[0].codec_context.name == "h264"
        decoded = list(file.decode(video=0))
    assert decoded[0].format.name == "yuv420p"
    np.testing.assert_allclose([frame.time for frame in decoded], np.array(times) - 2, atol=1e-4)
    np.testing.assert_allclose(decoded[2].to_ndarray(format="rgb24")[9, 9], [200, 60, 30], atol=4)
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "muxer"),
    [
        ("a.mp4", "libx264", "yuv420p", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.webm", "libvpx", "yuv420p", {"live": "1"}),
        ("a.mkv", "libx264", "yuv420p", {"output_ts_offset": "100"}),
        ("a.mp4", "libx264", "yuv420p", {"output_ts_offset": "100"}),
        ("a.flv", "libx264", "yuv420p", {"output_ts_offset": "100"}),
        ("a.mxf", "mpeg2video", "yuv420p", {}),
        ("a.m2v", "mpeg2video", "yuv420p", {}),
        ("a.mjpeg", "mjpeg", "yuvj420p", {}),
        ("a.gif", "gif", "rgb8", {}),
    ],
)
def test_streamed_and_offset_files_are_whole(encode, numbered, name, codec, pixels, muxer):
    frames, times, damage = read_all(encode(numbered(30), name, codec, pixels, muxer=muxer))
    assert (len(frames), damage) == (30, None)
    np.testing.assert_allclose(np.diff(times), 1 / 25, atol=1e-3)


def test_a_video_trimmed_without_encoding_starts_where_it_was_cut(encode, numbered):
    whole = read_all(encode(numbered(30)))[0]
    frames, times, damage = read_all(encode(numbered(30), muxer={"output_ts_offset": "-0.4"}))
    np.testing.assert_array_equal(frames, whole[10:])
    assert (times[0], damage) == (0, None)


def test_dropped_frames_in_an_avi_keep_their_time(encode, numbered):
    ticks = [0, 40, 80, 400, 440, 480, 520, 1000]
    path = encode(numbered(8), "a.avi", "mjpeg", "yuvj420p", ticks=ticks)
    _, times, damage = read_all(path)
    np.testing.assert_allclose(times, np.array(ticks) / 1000, atol=1e-6)
    assert damage is None


@pytest.mark.parametrize(("name", "codec", "pixels"), FORMATS[::2])
def test_any_damage_gives_frames_or_an_input_error(encode, numbered, name, codec, pixels):
    path = encode(numbered(), name, codec, pixels, muxer={"movflags": "faststart"})
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    outcomes = set()
    for seed in range(12):
        rng = np.random.default_rng(seed)
        content = whole[: rng.integers(1, 2 * len(whole))].copy()
        content[rng.integers(min(len(content), 1500), size=seed % 4)] = rng.integers(256)
        path.write_bytes(content.tobytes())
        try:
            frames, times, _ = read_all(path)
            assert len(frames) == len(times)
            assert np.isfinite(times).all()
            assert (np.diff(times) > 0).all()
            with open_clip(path, colour=True) as reader:
                reader.pick(times[-1:])
            outcomes.add("frames")
        except InputError:
            outcomes.add("refused")
    assert "frames" in outcomes


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.mpg", "mpeg2video")])
def test_joined_recordings_keep_counting(encode, numbered, name, codec):
    source = numbered(42)
    parts = [encode(part, name, codec).read_bytes() for part in np.split(source, [10, 30])]
    path = encode(source, name, codec)
    path.write_bytes(b"".join(parts))
    frames, times, damage = read_all(path)
    assert damage is None
    np.testing.assert_allclose(times - times[0], np.arange(42) / 25, atol=0.081)
    assert (np.diff(times) > 0).all()
    with open_clip(path) as reader:
        np.testing.assert_array_equal(reader.pick(times[[5, 15, 41]]), frames[[5, 15, 41]])


def test_frames_with_one_stamp_get_distinct_times(encode, numbered):
    path = encode(numbered(6), "a.mkv", "ffv1", rate=2000)
    assert (np.diff(read_all(path)[1]) > 0).all()


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p10le"])
@pytest.mark.parametrize("colorspace", [8, 10, 11, 14])
def test_rare_colour_spaces_are_read(encode, numbered, colorspace, pixels):
    source = numbered(3)
    path = encode(source, pixels=pixels, colorspace=colorspace)
    assert likeness(read_all(path)[0], source[..., 0]) > 0.99
    assert np.abs(read_all(path, colour=True)[0].astype(int) - source).mean() < 4


def test_ycgco_has_its_true_colours(tmp_path):
    red, green, blue = 200, 60, 32
    planes = [(red + blue) / 4 + green / 2, green / 2 - (red + blue) / 4, (red - blue) / 2]
    stored = np.rint(np.array(planes) * 219 / 255 + [16, 128, 128]).astype(np.uint8)
    with av.open(tmp_path / "a.mp4", "w") as file:
        stream = file.add_stream("libx264", width=16, height=16, pix_fmt="yuv444p")
        stream.codec_context.colorspace = 8
        frame = av.VideoFrame.from_ndarray(np.tile(stored[:, None, None], (16, 16)), "yuv444p")
        file.mux(stream.encode(frame) + stream.encode(None))
    pixel = read_all(tmp_path / "a.mp4", colour=True)[0][0, 8, 8]
    np.testing.assert_allclose(pixel, [red, green, blue], atol=3)


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, 1), (3, 2), (8, 3)])
def test_motion_jpeg_with_exif(tmp_path, numbered, orientation, turns):
    upright, exif, content = numbered(3), Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    for frame in upright:
        Image.fromarray(np.rot90(frame, turns)).save(content, "JPEG", exif=exif)
    (tmp_path / "a.mjpeg").write_bytes(content.getvalue())
    assert likeness(read_all(tmp_path / "a.mjpeg")[0], upright[..., 0]) > 0.99


def test_lost_transport_packets_are_damage(encode):
    noise = np.random.default_rng(0).integers(0, 255, (30, 48, 64, 3), np.uint8)
    path = encode(noise, "a.ts", options={"sc_threshold": "0"})
    content = path.read_bytes()
    middle = len(content) // 376 * 188
    path.write_bytes(content[:middle] + content[middle + 376 :])
    assert "damaged" in read_all(path)[2]


@pytest.mark.parametrize(("aspect", "width"), [("4/3", 85), ("1/2", 32), ("60000", 64)])
def test_pictures_have_square_pixels_unless_the_header_is_absurd(encode, numbered, aspect, width):
    with open_clip(encode(numbered(2), aspect=aspect)) as reader:
        assert reader.pictures(1)[0][0].size == (48, width)


def test_a_wmv_whose_picture_starts_after_its_sound_is_whole(encode, numbered):
    path = encode(numbered(), "a.wmv", "wmv2", ticks=range(600, 1080, 40), sound=2)
    frames, _, damage = read_all(path)
    assert (len(frames), damage) == (12, None)
