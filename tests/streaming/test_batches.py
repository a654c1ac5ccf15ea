"""A clip's result does not depend on how it is given, or on what it shares a batch with."""

import cv2
import numpy as np
import pytest
import torch

import torchtrack as tt
from experiments.benchmarks.measuring import there_and_back
from torchtrack.face.inference import MeshNetwork
from torchtrack.streaming import scheduler
from torchtrack.synthetic import make_clip


@pytest.fixture(scope="module")
def clips():
    sizes = [(180, 240), (200, 200), (150, 260)]
    return [
        make_clip(emotion, frames=20, size=size, face_size=0.33, seed=seed, grey=True, motion=3)
        for seed, (emotion, size) in enumerate(
            zip(["surprise", "anger", "fear"], sizes, strict=True)
        )
    ]


def same(first, second):
    return torch.equal(first.nan_to_num(), second.nan_to_num())


@pytest.mark.parametrize(
    ("settings", "frames"),
    [({"reanchor": False}, 300), ({}, 100), ({"causal": True}, 40), ({"method": "thesis"}, 40)],
    ids=["given points", "anchored", "causal", "thesis"],
)
def test_points_are_identical_alone_in_batches_and_live(settings, frames, clips):
    numbers = there_and_back(20, frames)
    videos = [clip.frames[numbers] for clip in clips]
    videos[0][frames // 2 : frames // 2 + 3] = 90
    is_anchored = settings.keys() <= {"causal"}
    starts = [None if is_anchored else clip.points[0] for clip in clips]
    tracker = tt.PointTracker(device="cpu", **settings)
    [alone] = tracker.track(videos[:1], starts[:1])

    for size in (7,) if is_anchored else (7, 128):
        # The others are of other lengths, so the batch is refilled and shrinks on the way.
        batch = [videos[i % 3][: 3 + i * 37 % min(frames, 60)] for i in range(size)]
        batch[3] = videos[0]
        batched = tt.PointTracker(device="cpu", batch_size=size - 2, **settings)
        assert same(
            batched.track(batch, [starts[i % 3] for i in range(size)])[3].points, alone.points
        )

    if not settings:
        return
    live = [tracker.start(videos[0][0], starts[0]), *map(tracker.update, videos[0][1:])]
    assert same(torch.stack(live), alone.points)
    assert tracker.confidence == alone.confidence[-1]


def test_a_faceless_clip_in_the_batch_changes_nothing(clips):
    blank = np.zeros((140, 100, 100), np.uint8)
    late = np.concatenate([np.zeros_like(clips[0].frames[:5]), clips[0].frames])
    tracker = tt.PointTracker(device="cpu", batch_size=2)
    together = tracker.track([blank[:8], late, blank[:3], clips[1].frames])
    assert [int(each.success.sum()) for each in together] == [0, 20, 0, 20]
    assert same(together[1].points, tracker.track([late])[0].points)


def test_blocks_leave_no_seams(clips, monkeypatch):
    numbers = there_and_back(20, 60)
    tracker = tt.PointTracker(device="cpu")
    whole = tracker.track(clips[0].frames[numbers])
    monkeypatch.setattr(scheduler, "_LONGEST_BLOCK", 12)
    pieces = tracker.track(clips[0].frames[numbers])
    assert pieces.success.all()
    assert not pieces.shot.any()
    assert (pieces.points - whole.points).abs().mean() < 0.3


def test_clips_are_drawn_only_as_there_is_room(clips):
    drawn = []
    sources = (drawn.append(index) or clips[0].frames[:2] for index in range(9))
    tracker = tt.PointTracker(reanchor=False, batch_size=2)
    for done, _ in enumerate(tracker.stream(sources, iter([clips[0].points[0]] * 9))):
        assert len(drawn) <= done + 2
    assert done == 8


def test_one_clip_needs_no_list(clips):
    tracker, (frames, points) = (
        tt.PointTracker(reanchor=False),
        (clips[0].frames, clips[0].points[0]),
    )
    [listed] = tracker.track([frames], [points])
    for given in (points, [points], points.tolist(), torch.from_numpy(points)):
        assert torch.equal(tracker.track(frames, given).points, listed.points)
    assert tt.PointTracker(fps=10, reanchor=False).track(frames, points).timestamps[1] == 0.1


def test_another_seed_gives_other_points(clips):
    inputs = [clips[0].frames], [clips[0].points[0]]
    first, second = (tt.PointTracker(seed=s, reanchor=False).track(*inputs)[0] for s in (0, 1))
    assert not torch.equal(first.points, second.points)


@pytest.mark.parametrize(
    "form",
    [
        torch.from_numpy,
        np.asfortranarray,
        lambda frames: np.repeat(frames[..., None], 3, -1),
        lambda frames: np.repeat(frames, 2, 2)[:, :, ::2],
        lambda frames: frames[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    ],
    ids=["tensor", "fortran", "rgb", "strided", "reversed"],
)
def test_any_layout_of_the_same_pixels_gives_the_same_points(form, clips, device):
    tracker, clip = tt.PointTracker(reanchor=False, device=device), clips[0]
    plain, other = tracker.track([clip.frames, form(clip.frames)], [clip.points[0]] * 2)
    assert torch.equal(plain.points, other.points)


def test_stream_reports_a_bad_clip_and_finishes_the_rest(clips, tmp_path):
    sources = [tmp_path / "absent.mp4", clips[0].frames, clips[1].frames]
    points = [None, clips[0].points[0], np.zeros((68, 3))]
    done = []
    results = dict(tt.PointTracker(reanchor=False).stream(sources, points, progress=done.append))
    assert "no such file" in str(results[0])
    assert len(results[1]) == sum(done) == 20
    assert "got (68, 3)" in str(results[2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: tt.PointTracker(particles=3), "num_particles.*got 'particles'"),
        (lambda c: tt.PointTracker(num_particles=10**7), "1 to 100,000"),
        (lambda c: tt.PointTracker(method="fast"), "robust, thesis"),
        (lambda c: tt.PointTracker(device="gpu"), "auto, cpu, cuda"),
        (lambda c: tt.PointTracker().track("clip.mp4"), "no such file"),
        (lambda c: tt.PointTracker().track([c.frames], c.points[0]), "for each of the 1 clips"),
        (lambda c: tt.PointTracker().track([c.frames], [c.points[0] / 240]), "in pixels"),
        (lambda c: tt.PointTracker().track([c.frames], [c.points[0] + 999]), "240x180 frame"),
        (lambda c: tt.PointTracker().track([c.frames], [c.points[0] * np.nan]), "finite"),
        (lambda c: tt.PointTracker().update(c.frames[0]), "call start"),
        (lambda c: tt.Tracks(c.points[0]), r"\(T, 18, 2\)"),
    ],
)
def test_bad_input_is_refused_by_name(call, message, clips):
    with pytest.raises(tt.InputError, match=message):
        call(clips[0])


def test_a_face_that_comes_closer_needs_about_one_look_for_each_anchor(monkeypatch):
    still = make_clip("neutral", frames=2, size=(360, 480)).frames[0]
    zooms = (cv2.getRotationMatrix2D((240, 180), 0, 0.8 * 1.0012**frame) for frame in range(240))
    frames = [cv2.warpAffine(still, zoom, (480, 360), borderMode=1) for zoom in zooms]
    looks, forward = [], MeshNetwork.forward
    monkeypatch.setattr(MeshNetwork, "forward", lambda job, x: looks.extend(x) or forward(job, x))
    [tracks] = tt.PointTracker(device="cpu").track([np.array(frames)])
    assert tracks.success.all()
    assert len(looks) < 1.5 * len(tracks.meshes.frames)
