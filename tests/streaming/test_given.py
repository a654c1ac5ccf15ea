"""First points that a user gives: the 18, misplaced ones, and their own."""

import cv2
import numpy as np
import pytest

import torchtrack as tt
from torchtrack.landmarks import MIRROR


@pytest.fixture
def scene(actors, stage):
    """A head that drifts, turns and grows, and the same similarity for any points on it."""
    frames = stage(30, (300, 400))
    poses = [(140 + 150j + 1.5 * t, 80 + t / 3, t / 3) for t in range(30)]
    truth = np.array(
        [actors[5].draw(frame, *pose) for frame, pose in zip(frames, poses, strict=True)]
    )

    def carry(points):
        local = (points @ [1, 1j] - poses[0][0]) / poses[0][1]
        moved = np.array(
            [at + local * size * np.exp(1j * np.radians(turn)) for at, size, turn in poses]
        )
        return np.stack([moved.real, moved.imag], -1)

    return frames, truth, carry


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda points: points[:, ::-1], "x and y seem to be swapped"),
        (lambda points: points[list(MIRROR)], "left and right are swapped"),
        (lambda points: points * [1, -1] + [0, 299], "y must count down"),
        (lambda points: points / 2, "another resolution, about (19|20)[0-9]x1[45][0-9]"),
        (lambda points: points * 1.6, "another resolution, about 6[34][0-9]x4[78][0-9]"),
        (lambda points: points * 4, "another resolution"),
        (lambda points: (points * [-1, 1] + [399, 0])[list(MIRROR)], "in a mirror"),
    ],
)
def test_misplaced_points_are_refused_with_their_likely_cause(slip, cause, scene):
    frames, truth, _ = scene
    with pytest.raises(tt.InputError, match=cause):
        tt.PointTracker(device="cpu").track(frames[:2], slip(truth[0]))


def test_points_on_what_no_network_takes_for_a_face_are_tracked_as_given(scene):
    texture = np.random.default_rng(0).integers(0, 256, (100, 134), dtype=np.uint8)
    texture = cv2.resize(texture, (400, 300), interpolation=cv2.INTER_CUBIC)
    frames = np.stack([np.roll(texture, t, 1) for t in range(6)])
    tracks = tt.PointTracker(device="cpu").track(frames, scene[1][0])
    assert "no face at the given points" in tracks.info.note
    np.testing.assert_allclose(tracks.points[-1], scene[1][0] + [5, 0], atol=0.5)


def test_given_points_choose_the_face(actors, stage, off):
    frames = stage(14, (240, 480))
    for frame in frames:
        actors[0].draw(frame, 120 + 120j, 75)
        small = actors[1].draw(frame, 360 + 120j, 50)
    faces = tt.PointTracker(face="all", device="cpu").track(frames, small)
    assert len(faces) == 2
    assert off(faces[0], small).max() < 1.5
    np.testing.assert_allclose(faces[0].points[0], small, atol=1e-3)


@pytest.mark.parametrize("settings", [{}, {"causal": True}, {"reanchor": False}])
def test_own_points_are_tracked_in_any_number(settings, scene):
    frames, truth, carry = scene
    random = np.random.default_rng(0)
    cheek = truth[0, [4, 16]].mean(0) + random.uniform(-7, 7, (5, 2))
    anywhere = truth[0].mean(0) + random.uniform([-42, -35], [42, 65], (40, 2))
    own = [cheek, anywhere, truth[0, :1]]
    results = tt.PointTracker(device="cpu", **settings).track([frames] * 3, own)
    for tracks, points in zip(results, own, strict=True):
        assert tracks.points.shape == (30, len(points), 2)
        np.testing.assert_allclose(tracks.points[0], points, atol=1e-3)
        assert np.linalg.norm(tracks.points.numpy() - carry(points), axis=-1).mean() < 1.5


def test_only_the_robust_method_takes_own_points(scene):
    for tracker in (tt.PointTracker(method="thesis"), tt.PartTracker()):
        with pytest.raises(tt.InputError, match=r"shape \(18, 2\); got \(5, 2\)"):
            tracker.track(scene[0], scene[1][0, :5])
