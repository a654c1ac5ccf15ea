"""Faces that come, go and share the frame."""

import cv2
import numpy as np
import pytest

import torchtrack as tt
from experiments.benchmarks.measuring import error
from torchtrack.synthetic import make_clip

SIZE = (360, 640)


@pytest.fixture(scope="module")
def clip():
    return make_clip("happiness", frames=30, size=SIZE, grey=True)


def wall(frames, seed=0):
    bricks = np.random.default_rng(seed).integers(60, 200, (36, 64), dtype=np.uint8)
    return np.repeat(cv2.resize(bricks, SIZE[::-1], interpolation=cv2.INTER_CUBIC)[None], frames, 0)


def track(frames, **settings):
    return tt.PointTracker(**settings).track([np.concatenate(frames)])[0]


def test_no_face_is_no_success():
    tracks = track([wall(4), np.zeros((2, *SIZE), np.uint8)])
    assert not tracks.success.any()
    assert tracks.points.isnan().all()
    assert (len(tracks), tracks.info.faces) == (6, 0)


def test_a_face_appears_late_leaves_and_returns(clip):
    tracks = track([wall(3), clip.frames[:10], wall(5, 1), clip.frames[10:]])
    assert tracks.success.tolist() == [False] * 3 + [True] * 10 + [False] * 5 + [True] * 20
    assert error([tracks.points[18:]], [clip.points[10:]]) < 5


def test_without_reanchoring_a_wall_is_still_no_face(clip):
    frames = np.concatenate([clip.frames[:5], wall(20), clip.frames[5:10]])
    [tracks] = tt.PointTracker(reanchor=False).track([frames], [clip.points[0]])
    assert tracks.success.tolist() == [True] * 5 + [False] * 20 + [True] * 5


@pytest.mark.parametrize("reanchor", [True, False])
def test_something_that_slides_over_the_face_is_not_tracked(reanchor, clip):
    frames, cover = np.repeat(clip.frames[:1], 70, 0), wall(1)[0]
    for number, frame in enumerate(frames[1:], 1):
        edge = min(200 + 5 * number, SIZE[1])
        frame[:, :edge] = cover[:, -edge:]
    tracks = track([frames], reanchor=reanchor)
    hidden = 200 + 5 * np.arange(70) > clip.points[0, :, 0].max() + 15
    assert hidden.sum() > 10
    assert not tracks.success[hidden].any()


def test_a_cut_costs_no_frame(clip):
    closer = make_clip("happiness", frames=30, size=SIZE, grey=True, face_size=0.2)
    tracks = track([clip.frames[:12], np.roll(closer.frames[12:], 150, 2)])
    assert tracks.success.all()
    assert tracks.shot.tolist() == [0] * 12 + [1] * 18
    assert error([tracks.points[12:]], [closer.points[12:] + np.array([150, 0])]) < 5


@pytest.mark.parametrize("late", [0, 4])
def test_a_small_face_is_found(late):
    small = make_clip("neutral", frames=12, size=(150, 150), face_size=0.25, grey=True)
    frames = np.full((late + 12, 720, 1280), 110, np.uint8)
    frames[late:, 500:650, 900:1050] = small.frames
    tracks = track([frames])
    assert tracks.success[late + 3 * bool(late) :].all()
    assert error([tracks.points[-5:]], [small.points[-5:] + np.array([900, 500])]) < 6


@pytest.fixture(scope="module")
def people(data):
    """Frames with some of: a large face on the left, a smaller person's on the right."""
    large, small = (
        cv2.resize(cv2.imread(str(data / f"london/neutral/{name}.jpg"), 0), (side, side))
        for name, side in (("001", 340), ("004", 270))
    )

    def frames(count, *, left, right):
        frame = np.full(SIZE, 200, np.uint8)
        if left:
            frame[:340, :340] = large
        if right:
            frame[40:310, 360:630] = small
        return np.repeat(frame[None], count, 0)

    return frames


@pytest.mark.parametrize(("face", "side"), [(0, False), (1, True)])
def test_faces_are_counted_and_chosen_by_size(face, side, people):
    tracks = track([people(3, left=True, right=True)], face=face)
    assert tracks.info.faces == 2
    assert ((tracks.points[..., 0] > 350) == side).all()


@pytest.mark.parametrize("from_the_start", [True, False])
def test_the_tracker_stays_with_its_person(from_the_start, people):
    both = people(50, left=True, right=True)
    first, gone = people(2, left=True, right=from_the_start), people(6, left=False, right=True)
    tracks = track([first, both, gone, both[:3]])
    assert tracks.success.tolist() == [True] * 52 + [False] * 6 + [True] * 3
    assert (tracks.points[tracks.success][..., 0] < 340).all()


def test_a_cut_to_another_recording_is_another_shot(clip, people):
    tracks = track([clip.frames[:5], people(5, left=True, right=False), clip.frames[5:8]])
    assert tracks.success.all()
    assert tracks.shot.tolist() == [0] * 5 + [1] * 5 + [2] * 3
