"""Faces that are turned, cut off, covered, or stored in odd pixels."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import torchtrack as tt
from torchtrack.landmarks import INDEX, widen


def track(frames, **settings):
    return tt.PointTracker(device="cpu", **settings).track(frames)


def encode(path, frames, aspect=None):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "14"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        if aspect:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("turn", [45, 90, 180, 270])
def test_a_face_is_found_any_way_up(turn, actor, stage, off):
    frames = stage(3, (280, 320))
    truth = [actor.draw(frame, 160 + 140j + t, 70, turn) for t, frame in enumerate(frames)]
    assert off(track(frames), truth).max() < 5


def test_a_face_that_fills_the_frame_is_found(actor, stage, off):
    frames = stage(2, (240, 240))
    truth = [actor.draw(frame, 120 + 100j, 170) for frame in frames]
    assert off(track(frames), truth).max() < 8


@pytest.mark.parametrize("causal", [False, True])
def test_a_face_that_sinks_out_of_the_frame_and_returns(causal, actor, stage, off):
    depths = np.r_[0:210:7, 210:0:-7, np.zeros(15)]
    frames = stage(len(depths))
    truth = np.array(
        [actor.draw(f, 160 + 110j + 1j * y) for f, y in zip(frames, depths, strict=True)]
    )
    tracks = track(frames, causal=causal)
    for visible, name in (
        (tracks.mouth_visible, "lip_top"),
        (tracks.eyes_visible, "eye_inner_left"),
    ):
        assert not visible[truth[:, INDEX[name], 1] > 245].any()
        assert visible[:10].all()
        assert visible[-15:].all()
    assert off(tracks, truth)[np.r_[:10, -10:0]].max() < 3
    assert (tracks.motion[-1] - tracks.motion[0]).abs().max() < 2.5 + 2 * causal


def test_a_mask_hides_the_mouth_from_its_first_frame(actor, stage, off):
    frames = stage(40)
    truth = [actor.draw(frame, 160 + 110j) for frame in frames]
    top = int(truth[0][INDEX["nostril_left"], 1]) - 10
    for frame in frames[15:30]:
        cv2.ellipse(frame, (160, top + 35), (58, 38), 0, 0, 360, (130, 180, 220), -1)
    tracks = track(frames)
    assert tracks.success.all()
    assert tracks.eyes_visible.all()
    assert tracks.mouth_visible.tolist() == [True] * 15 + [False] * 15 + [True] * 10
    assert tracks.confidence[15:30].max() < tracks.confidence[:15].min() * 0.7
    assert not tracks.shot.any()
    assert off(tracks, truth)[30:].max() < 3


@pytest.mark.parametrize("aspect", [2, Fraction(2, 3)])
def test_points_stay_in_stored_pixels_that_are_not_square(aspect, actor, stage, off, tmp_path):
    frames = stage(5)
    truth = np.array([actor.draw(frame, 160 + 120j + t) for t, frame in enumerate(frames)])
    stored = [
        cv2.resize(frame, (int(320 / aspect), 240), interpolation=cv2.INTER_AREA)
        for frame in frames
    ]
    video = encode(tmp_path / "a.mp4", stored, aspect)
    tracks = track(video)
    assert off(tt.Tracks(tracks.square_points()), truth).max() < 4
    in_stored = widen(truth, float(1 / aspect))
    assert np.abs(tracks.points.numpy() - in_stored).mean() < 2
    given = tt.PointTracker(device="cpu", reanchor=False).track(video, in_stored[0])
    assert np.abs(given.points.numpy() - in_stored).mean() < 0.3
    left, _, width, _ = tt.PartTracker(device="cpu").track(video).boxes[0, 2].tolist()
    assert left + width / 2 == pytest.approx(in_stored[0, 14:, 0].mean(), abs=3)


@pytest.mark.parametrize("settings", [{}, {"causal": True}, {"reanchor": False}])
def test_a_change_of_size_distorts_nothing(settings, actor, stage, off, tmp_path):
    truth, parts = [], []
    for height, width in ((240, 320), (360, 640)):
        frames = stage(8, (height, width))
        truth += [actor.draw(frame, complex(width, height) / 2, height * 0.3) for frame in frames]
        parts.append(encode(tmp_path / f"{height}.h264", frames).read_bytes())
    (tmp_path / "both.h264").write_bytes(b"".join(parts))
    tracks = track(tmp_path / "both.h264", **settings)
    assert off(tracks, truth).max() < 4
    assert not tracks.shot.any()
