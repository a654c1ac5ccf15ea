import cv2
import numpy as np

from torchtrack import PartTracker
from torchtrack.face.cascade import CascadeFinder
from torchtrack.io.picture import Picture
from torchtrack.io.pointfiles import read_points
from torchtrack.landmarks import eye_distance
from torchtrack.synthetic import make_clip
from torchtrack.tasks import run


def find(frame):
    return next((face.points for face in run(CascadeFinder().search(Picture(frame)))), None)


def error(found, true):
    return np.linalg.norm(found - true, axis=1).mean() / eye_distance(true)


def portrait(face_size):
    clip = make_clip("neutral", frames=1, size=(300, 300), face_size=face_size, grey=True)
    return clip.frames[0], clip.points[0]


def test_the_mean_face_lies_near_hand_marks_at_any_frame_size(data):
    for path in sorted((data / "imm").glob("0[1-4]-1m.jpg")):
        image, true = cv2.imread(str(path))[..., ::-1], read_points(path.with_suffix(".asf"))
        assert error(find(image), true) < 0.1
        large = cv2.resize(image, None, fx=4, fy=4)
        assert error(find(large), true * 4 + 1.5) < 0.1


def track(frames, **settings):
    return PartTracker(detector="adaboost", device="cpu", **settings).track(np.stack(frames))


def test_it_keeps_to_the_chosen_face():
    (large, _), (small, _) = portrait(0.27), portrait(0.18)
    tracks = track([np.hstack([small * shown, large]) for shown in (1, 1, 0, 0, 1, 1)], face=1)
    assert tracks.info.faces == 2
    assert tracks.success.tolist() == [True, True, False, False, True, True]
    assert (tracks.boxes[tracks.success, :, 0] < 300).all()


def test_a_face_that_returns_much_smaller_is_found():
    (large, _), (small, points) = portrait(0.33), portrait(0.08)
    lips = track([large, small, small]).boxes[-1, 2].numpy()
    assert np.linalg.norm(lips[:2] + lips[2:] / 2 - points[14:].mean(0)) < 0.2 * eye_distance(
        points
    )


def test_a_dim_face_is_found():
    frame, points = portrait(0.27)
    assert error(find(frame // 8), points) < 0.15


def test_a_tiny_frame_has_no_face():
    assert find(np.zeros((1, 700), np.uint8)) is None
