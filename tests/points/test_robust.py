import cv2
import numpy as np
import pytest

import torchtrack as tt
from experiments.benchmarks.accuracy import blink_depths, read_marks, score
from experiments.benchmarks.measuring import error, there_and_back
from torchtrack.io.frames import open_clip
from torchtrack.synthetic import make_clip


@pytest.mark.parametrize("emotion", ["anger", "fear", "happiness", "sadness", "surprise"])
def test_an_expression_is_followed_to_its_peak(emotion, device):
    clip = make_clip(emotion, frames=20, size=(240, 320), face_size=0.35, seed=3)
    [tracks] = tt.PointTracker(reanchor=False, device=device).track([clip.frames], [clip.points[0]])
    assert tracks.success.all()
    assert error([tracks.points[-1:]], [clip.points[-1:]]) < 1.5


def test_given_points_without_reanchoring_need_no_network(monkeypatch):
    monkeypatch.setattr("torchtrack.face.finder.networks", None)
    clip = make_clip("happiness", frames=5, size=(240, 320))
    [tracks] = tt.PointTracker(reanchor=False).track([clip.frames], [clip.points[0]])
    np.testing.assert_allclose(tracks.points[0], clip.points[0], atol=1e-4)


def test_reanchoring_keeps_the_users_own_placing_of_the_points():
    clip = make_clip("neutral", frames=20, size=(240, 320), face_size=0.35, grey=True)
    numbers = there_and_back(20, 120)
    truth = clip.points[numbers] + np.where(np.arange(18)[:, None] > 9, [0, -5], 0)
    [tracks] = tt.PointTracker().track([clip.frames[numbers]], [truth[0]])
    assert error([tracks.points[-10:]], [truth[-10:]]) < 1


def test_a_sudden_jump_of_the_head_is_followed():
    clip = make_clip("neutral", frames=6, size=(240, 320), face_size=0.3, grey=True)
    clip.frames[3:] = np.roll(clip.frames[3:], (-14, 20), (1, 2))
    clip.points[3:] += (20, -14)
    [tracks] = tt.PointTracker(reanchor=False).track([clip.frames], [clip.points[0]])
    assert error([tracks.points[3:]], [clip.points[3:]]) < 1


def test_a_face_in_4k_is_tracked_as_well_as_a_small_one():
    errors = []
    for size in ((480, 640), (2160, 3840)):
        clip = make_clip("surprise", frames=6, size=size, grey=True)
        [tracks] = tt.PointTracker(reanchor=False).track([clip.frames], [clip.points[0]])
        errors.append(error([tracks.points[1:]], [clip.points[1:]]))
    assert errors[1] < 1.2 * errors[0]


def test_dudek_is_tracked_through_the_hand_and_the_glasses(data):
    [tracks] = tt.PointTracker(device="cpu").track([data / "dudek/dudek.mp4"])
    figures = score(tracks.points, read_marks(data / "dudek/points.csv"))
    assert figures["frames"] == 560
    assert figures["within 10 (%)"] >= 99.5
    # 1.03 and 0.6 times MediaPipe's.
    assert figures["median error"] <= 2.81
    assert figures["motion error"] <= 0.43
    assert not (tracks.eyes_visible & tracks.mouth_visible)[206:210].any()
    assert tracks.confidence[206:210].max() <= 0.6 < tracks.confidence.median()
    assert not tracks.shot.any()


def test_the_lids_close_in_each_marked_blink(data):
    points = tt.PointTracker(device="cpu").track(data / "talkingface/talkingface.mp4").points
    assert max(blink_depths(points.numpy(), data / "talkingface/points.csv")) < 0.5


@pytest.mark.parametrize("scale", [0.5, 0.4])
def test_a_passing_hand_does_not_split_a_small_face_in_two(scale, data):
    with open_clip(data / "dudek/dudek.mp4", colour=True) as reader:
        frames = reader.read(250)[0][180:]
    small = [
        cv2.resize(each, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for each in frames
    ]
    [tracks] = tt.PointTracker(device="cpu", face="all").track(np.array(small))
    assert tracks.success[np.r_[:24, 33:70]].all()
    assert (tracks.meshes.frames.diff() > 0).all()
