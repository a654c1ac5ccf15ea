import cv2
import numpy as np
import pytest

from torchtrack.errors import InputError
from torchtrack.landmarks import INDEX, eye_distance
from torchtrack.synthetic import EMOTIONS, clips, make_clip, portrait


@pytest.mark.parametrize("emotion", EMOTIONS)
def test_the_truth_is_where_the_warp_takes_each_point(emotion, monkeypatch):
    """Warp a picture of the portrait's own coordinates, and read it at the true points."""
    shapes = []
    monkeypatch.setattr(clips, "warp_portrait", lambda image, shape: shapes.append(shape) or image)
    for seed in range(4):
        make_clip(emotion, frames=2, size=(16, 16), seed=seed, motion=3)
    x, y = np.meshgrid(np.arange(512.0), np.arange(600.0))
    coordinates = np.dstack([x, y, x]).astype(np.float32)
    for shape in shapes:
        warped = portrait.warp_portrait(coordinates, shape)
        read = np.array([cv2.getRectSubPix(warped, (1, 1), tuple(at))[0, 0, :2] for at in shape])
        # The mouth's corners border on its painted inside, and so are left out.
        assert np.abs(read - portrait.POINTS)[:16].max() < 0.1
        # No fold: along each row of the face, the source moves steadily to the right.
        assert (np.diff(warped[130:255, 160:370, 0], axis=1) > 0).all()


@pytest.mark.parametrize("emotion", [*EMOTIONS, "neutral"])
def test_optical_flow_follows_the_truth(emotion):
    clip = make_clip(emotion, frames=30, size=(360, 480), seed=2, grey=True, motion=3)
    points = clip.points[0]
    for before, after in zip(clip.frames, clip.frames[1:], strict=False):
        points = cv2.calcOpticalFlowPyrLK(before, after, points, None, winSize=(11, 11))[0]
    assert np.linalg.norm(clip.points[-1] - clip.points[0], axis=1).mean() > 8
    assert np.median(np.linalg.norm(points - clip.points[-1], axis=1)) < 1


def test_a_seed_fixes_the_clip_and_a_subject_the_face():
    options = {"frames": 3, "size": (60, 80)}
    first, again = (make_clip("fear", seed=1, **options) for _ in range(2))
    assert np.array_equal(first.frames, again.frames)
    same_face = make_clip("anger", seed=2, subject=1, **options)
    assert np.allclose(same_face.points[0], first.points[0])
    assert not np.allclose(make_clip("fear", seed=2, **options).points[0], first.points[0])


@pytest.mark.parametrize(("course", "smiling"), [("peak", 10), ("return", 5), ("relax", 0)])
def test_the_course_places_the_peak(course, smiling):
    clip = make_clip(frames=11, size=(100, 100), course=course, motion=0, face_size=0.4)
    width = (clip.points[:, INDEX["mouth_right"]] - clip.points[:, INDEX["mouth_left"]])[:, 0]
    assert width[smiling] == width.max() > 1.1 * width.min()
    assert eye_distance(clip.points[0]) == pytest.approx(40, abs=1e-3)


def test_an_unknown_emotion_is_refused():
    with pytest.raises(InputError, match="emotion must be one of"):
        make_clip("boredom")
