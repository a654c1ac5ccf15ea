import cv2
import numpy as np
import torch

from torchtrack.face.cascade import CascadeLookout
from torchtrack.face.networks import run_tasks
from torchtrack.io.pointfiles import read_points
from torchtrack.landmarks import eye_distance
from torchtrack.synthetic import make_clip


def find(lookout, frame):
    return run_tasks([lookout.find(frame)], torch.device("cpu"))[0]


def error(found, true):
    return np.linalg.norm(found - true, axis=1).mean() / eye_distance(true)


def portrait(face_size):
    clip = make_clip("neutral", frames=1, size=(300, 300), face_size=face_size, grey=True)
    return clip.frames[0], clip.points[0]


def test_the_mean_face_lies_near_hand_marks_at_any_frame_size(data):
    for path in sorted((data / "imm").glob("0[1-4]-1m.jpg")):
        image, true = cv2.imread(str(path))[..., ::-1], read_points(path.with_suffix(".asf"))
        assert error(find(CascadeLookout(), image), true) < 0.1
        large = cv2.resize(image, None, fx=4, fy=4)
        assert error(find(CascadeLookout(), large), true * 4 + 1.5) < 0.1


def test_it_keeps_to_the_chosen_face():
    (large, _), (small, points) = portrait(0.27), portrait(0.18)
    lookout = CascadeLookout(1)
    assert error(find(lookout, np.hstack([small, large])), points) < 0.15
    assert lookout.faces == 2
    assert find(lookout, np.hstack([small * 0, large])) is None
    assert error(find(lookout, np.hstack([small, large])), points) < 0.15


def test_a_face_that_returns_much_smaller_is_found():
    (large, _), (small, points) = portrait(0.33), portrait(0.08)
    lookout = CascadeLookout()
    assert find(lookout, large) is not None
    assert error([find(lookout, small) for _ in range(5)][-1], points) < 0.2


def test_a_dim_face_is_found():
    frame, points = portrait(0.27)
    assert error(find(CascadeLookout(), frame // 8), points) < 0.15


def test_a_tiny_frame_has_no_face():
    assert find(CascadeLookout(), np.zeros((1, 700), np.uint8)) is None
