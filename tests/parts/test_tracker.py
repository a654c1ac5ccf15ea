import cv2
import numpy as np
import pytest
import torch

from torchtrack import InputError, PartTracker
from torchtrack.config import MODES
from torchtrack.emotion import EmotionClassifier
from torchtrack.face import cascade
from torchtrack.parts import classifiers
from torchtrack.svm import ModelFile, save_model
from torchtrack.synthetic import make_clip

SETUPS = [("joint", "network"), ("joint", "adaboost"), ("best", "network"), ("best", "adaboost")]


def track(frames, points=None, **settings):
    return PartTracker(**{"device": "cpu"} | settings).track([frames], [points])[0]


def scenery(count):
    blobs = cv2.GaussianBlur(np.random.default_rng(0).random((240, 320)), None, 4)
    return np.stack([cv2.normalize(blobs, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)] * count)


@pytest.mark.parametrize(
    ("mode", "least"), [("three", 0.55), ("five", 0.55), ("best", 0.55), ("joint", 0.75)]
)
def test_boxes_follow_known_motion(mode, least, clip, iou, device):
    frames = np.stack([np.roll(frame, 3 * t - 36, 1) for t, frame in enumerate(clip.frames)])
    points = clip.points + np.arange(-36, 36, 3)[:, None, None] * [1, 0]
    tracks = track(frames, points[0], mode=mode, reanchor=False, device=device)
    assert tracks.success.all()
    assert tracks.restarts == 0
    assert iou(tracks, points)[-8:, :3].mean() > least
    assert ((tracks.score > 0) & (tracks.score < 1)).all()
    assert set(tracks.model.tolist()) <= {"three": {0}, "five": {1}}.get(mode, {0, 1})
    is_apart = tracks.boxes[:, 3:].isfinite().flatten(1).all(1)
    assert torch.equal(is_apart, (tracks.model == 1) | (mode == "joint"))


def test_raw_products_favour_three_components(clip):
    mean, product = (track(clip.frames, mode="best", scoring=each) for each in ("mean", "product"))
    assert product.model.sum() < mean.model.sum()
    both = (mean.model == 0) & (product.model == 0)
    assert (product.score[both].median() / mean.score[both].median() ** 3).item() == pytest.approx(
        1, abs=0.5
    )


def test_the_svms_pull_misplaced_joint_boxes_back(clip, iou):
    wrong = clip.points[0] + np.array([0, 4])
    start = iou(track(clip.frames[:1], wrong, reanchor=False, num_particles=1), clip.points[:1])
    tracks = track(clip.frames, wrong, reanchor=False)
    assert iou(tracks, clip.points)[-8:].mean() > start.mean() + 0.05


@pytest.mark.parametrize(("mode", "detector"), [*SETUPS[:1], *SETUPS[3:], ("five", "network")])
def test_a_clip_does_not_depend_on_its_batch(mode, detector, clip):
    moved = np.roll(clip.frames[9:], 70, 2)
    interrupted = np.concatenate([scenery(2), clip.frames[:9], scenery(3), moved])
    other = make_clip("surprise", frames=14, size=(270, 300), seed=3).frames
    tracker = PartTracker(mode=mode, detector=detector, device="cpu")
    clips = [other, interrupted, clip.frames[:7], scenery(4), clip.frames]
    together = tracker.track(clips)
    assert together[1].restarts > 0
    for frames, expected in zip(clips, together, strict=True):
        [alone] = tracker.track([frames])
        for name in ("boxes", "score", "model", "success", "restarts"):
            np.testing.assert_array_equal(getattr(alone, name), getattr(expected, name))


@pytest.mark.parametrize("mode", MODES)
def test_the_seed_decides_the_noise(mode, clip):
    first, again, other = (
        track(clip.frames[:4], clip.points[0], mode=mode, reanchor=False, seed=seed).boxes[:, :3]
        for seed in (0, 0, 1)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize(("mode", "detector"), SETUPS)
def test_no_face(mode, detector):
    tracks = track(scenery(3), mode=mode, detector=detector)
    assert tracks.success.tolist() == [False] * 3
    assert tracks.boxes.isnan().all()
    assert (tracks.model.tolist(), tracks.restarts) == ([-1] * 3, 0)


@pytest.mark.parametrize(("mode", "detector"), SETUPS)
def test_a_late_face_that_leaves_and_returns_elsewhere(mode, detector, clip, iou):
    moved = np.roll(clip.frames[8:], 70, 2)
    frames = np.concatenate([scenery(3), clip.frames[:8], scenery(6), moved])
    points = np.concatenate(
        [clip.points[:3], clip.points[:8], clip.points[:6], clip.points[8:] + np.array([70, 0])]
    )
    tracks = track(frames, mode=mode, detector=detector)
    assert tracks.success[:17].tolist() == [False] * 3 + [True] * 8 + [False] * 6
    assert tracks.success[19:].all()
    assert tracks.boxes[~tracks.success].isnan().all()
    assert iou(tracks, points)[19:, :3].mean() > 0.6
    assert tracks.restarts >= 1


@pytest.mark.parametrize(("mode", "detector"), SETUPS)
def test_a_cut(mode, detector, clip, iou):
    frames = np.concatenate([np.roll(clip.frames[:8], -60, 2), np.roll(clip.frames[8:], 60, 2)])
    tracks = track(frames, mode=mode, detector=detector)
    ious = iou(tracks, clip.points + np.array([60, 0]))[8:, :3].mean(1)
    assert tracks.success[10:].all()
    assert (ious[tracks.success[8:]] > 0.5).all()


@pytest.mark.parametrize("mode", ["best", "joint"])
def test_adaboost_needs_no_networks_and_no_reanchoring_means_one_search(mode, clip, monkeypatch):
    searches, find = [], cascade.detect_faces
    monkeypatch.setattr("torchtrack.face.finder.networks", None)
    monkeypatch.setattr(cascade, "detect_faces", lambda *own: searches.append(1) or find(*own))
    frames = np.concatenate([clip.frames[:4], scenery(8)])
    tracks = track(frames, mode=mode, detector="adaboost", reanchor=False)
    assert tracks.success.tolist() == [True] * 4 + [False] * 8
    assert len(searches) == 1


@pytest.mark.parametrize("mode", ["best", "joint"])
def test_a_face_sliding_out_of_the_frame_and_one_particle_stay_finite(mode, clip):
    shifts = [np.float32([[1, 0, -9 * t], [0, 1, 0]]) for t in range(24)]
    frames = np.stack([cv2.warpAffine(clip.frames[0], shift, (320, 240)) for shift in shifts])
    for count in (1, 100):
        tracks = track(frames, clip.points[0], mode=mode, reanchor=False, num_particles=count)
        assert not tracks.success[-1]
        assert (tracks.boxes[tracks.success][:, :3, 2:] > 0).all()


def test_the_svms_renew_stale_templates_without_any_detector(clip, iou):
    """Heavy grain slowly turns into its negative, which the first templates do not match."""
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, (240, 320)), None, 0.7)
    frames = np.stack([clip.frames[0] + grain * (140 - 7 * t) for t in range(40)])
    tracks = track(frames.clip(0, 255).astype(np.uint8), clip.points[0], reanchor=False)
    assert tracks.success.all()
    assert iou(tracks, clip.points[:1])[-1, :3].mean() > 0.65


def test_a_model_of_another_kind_or_with_a_part_missing_is_refused(tmp_path):
    EmotionClassifier.pretrained().save(tmp_path / "emotion")
    with pytest.raises(InputError, match="expected a model for parts"):
        PartTracker(model=str(tmp_path / "emotion"))
    model = classifiers.load_classifiers(None)
    save_model(tmp_path / "lips", ModelFile("parts", {"lips": model.svms["lips"]}, model.arrays))
    with pytest.raises(InputError, match="expected an SVM and a size for upper, lips, eye, brow"):
        PartTracker(model=str(tmp_path / "lips"))
