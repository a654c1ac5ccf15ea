"""`start` and `update`."""

import copy
import pickle

import numpy as np
import pytest
import torch

import torchtrack as tt
from experiments.benchmarks.measuring import there_and_back
from torchtrack.synthetic import make_clip


@pytest.fixture(scope="module")
def frames():
    clip = make_clip("surprise", frames=12, size=(180, 240), face_size=0.33, grey=True, motion=3)
    return clip.frames[there_and_back(12, 36)]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("settings", [{}, {"method": "thesis"}])
def test_a_used_tracker_is_copied_and_carries_on_the_same(duplicate, settings, frames):
    tracker = tt.PointTracker(device="cpu", **settings)
    before = tracker.track(frames[:3])
    tracker.start(frames[0])
    for frame in frames[1:8]:
        tracker.update(frame)
    twin = duplicate(tracker)
    ours, theirs = ([each.update(frame) for frame in frames[8:22]] for each in (tracker, twin))
    assert torch.equal(torch.stack(ours), torch.stack(theirs))
    assert torch.equal(twin.track(frames[:3]).points, before.points)


def test_a_used_part_tracker_is_pickled(frames):
    tracker = tt.PartTracker(device="cpu")
    boxes = tracker.track(frames[:3]).boxes
    assert torch.equal(pickle.loads(pickle.dumps(tracker)).track(frames[:3]).boxes, boxes)


def test_a_camera_may_reuse_its_buffer_and_memory_stays_flat(frames):
    expected = tt.PointTracker(device="cpu", causal=True).track(frames)
    tracker, buffer, sizes = tt.PointTracker(device="cpu"), frames[0].copy(), []
    tracker.start(buffer)
    for number in range(1, len(frames)):
        buffer[:] = frames[number]
        assert torch.equal(tracker.update(buffer), expected.points[number])
        assert tracker.latest.timestamps.tolist() == [number / 30]
        sizes.append(len(pickle.dumps(tracker._live._driver.people())))
    assert max(sizes[24:]) <= max(sizes[:24]) * 1.01


def test_causal_tracks_do_not_depend_on_later_frames(frames):
    tracker = tt.PointTracker(device="cpu", causal=True)
    whole, beginning = tracker.track([frames, frames[:17]])
    assert torch.equal(whole.points[:17], beginning.points)


def test_every_face_can_be_followed_live(frames):
    tracker = tt.PointTracker(device="cpu", face="all")
    assert tracker.start(np.hstack([frames[0], frames[0] * 0])).shape == (1, 18, 2)
    points = tracker.update(np.hstack([frames[1], frames[1]]))
    torch.testing.assert_close(
        points[1] - points[0], torch.tensor([240.0, 0]).expand(18, 2), atol=3, rtol=0
    )
