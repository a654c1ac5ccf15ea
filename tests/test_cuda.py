"""That every step could be a CUDA graph, which needs no GPU; and CUDA against the CPU."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import torchtrack as tt
from torchtrack.face import appearance
from torchtrack.face.inference import Networks, networks
from torchtrack.face.visibility import visible_parts
from torchtrack.io.picture import Picture
from torchtrack.landmarks import eye_distance
from torchtrack.streaming.compiled import CheckedStep
from torchtrack.streaming.model import map_state, updated
from torchtrack.streaming.segments import Filter
from torchtrack.svm import Svm
from torchtrack.synthetic import make_clip

TRACKERS = {
    "robust": (tt.PointTracker, {}),
    "default": (tt.PointTracker, {"reanchor": True}),
    "default parts": (tt.PartTracker, {"reanchor": True}),
    "described": (tt.PointTracker, {"descriptors": True}),
    "thesis": (tt.PointTracker, {"method": "thesis"}),
    "rejecting": (tt.PointTracker, {"method": "thesis", "sampling": "reject"}),
    "best": (tt.PartTracker, {"mode": "best"}),
    "joint": (tt.PartTracker, {"mode": "joint"}),
}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def make(name, **settings):
    kind, own = TRACKERS[name]
    return kind(**{"reanchor": False} | own | settings)


@pytest.fixture(scope="module")
def clips():
    emotions = ("happiness", "surprise", "anger", "sadness")
    return [
        make_clip(emotion, frames=18 + 4 * seed, size=(240, 320 + 16 * seed), seed=seed)
        for seed, emotion in enumerate(emotions)
    ]


class OnlyMeta(TorchDispatchMode):
    """Fails on any tensor that is not on the meta device, bar the scalars that Python makes."""

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        assert function is not torch.ops.aten.lift_fresh.default or not arguments[0].ndim
        result = function(*arguments, **(keywords or {}))
        for tensor in tree_leaves((arguments, keywords, result)):
            assert not torch.is_tensor(tensor) or tensor.is_meta or not tensor.ndim, function
        return result


@pytest.mark.parametrize(("name", "own"), [*((name, 0) for name in TRACKERS), ("default", 5)])
def test_a_segment_needs_no_values_and_stays_on_its_device(name, own):
    """Meta tensors have no values, so a host synchronisation or a data-dependent shape raises."""
    tracker = make(name, device="cpu")
    tracker.device = torch.device("meta")
    model = tracker._make_model(18 + own)
    with torch.device("meta"):
        points, frame = torch.zeros(3, 18 + own, 2), torch.arange(3)
        crops = torch.zeros(3, model.crop_size, model.crop_size, dtype=torch.uint8)
    model.start(crops, model.place(points), points)  # which moves its constants there
    with OnlyMeta():
        state, first = model.start(crops, model.place(points), points)
        after, report = model.step(state, crops, frame)
    layout = lambda x: (x.shape, x.dtype)  # noqa: E731
    assert map_state(layout, after) == map_state(layout, state)
    assert {key: layout(first[key]) for key in first} == {
        key: layout(report[key]) for key in report
    }


@pytest.mark.parametrize("name", Networks._fields)
def test_a_network_needs_no_values_and_stays_on_its_device(name):
    job = getattr(networks(torch.device("meta")), name)
    images = torch.zeros(3, job.size, job.size, 3, dtype=torch.uint8, device="meta")
    assert job.network
    with OnlyMeta():
        assert len(job.forward(images)) == 3


def test_the_appearance_needs_no_values_and_stays_on_its_device():
    points = torch.zeros(3, 18, 2, device="meta")
    crops = torch.zeros(3, appearance.SIZE, appearance.SIZE, dtype=torch.uint8, device="meta")
    appearance.place(points), appearance.describe(crops)  # which move their constants there
    with OnlyMeta():
        assert len(appearance.place(points)) == len(appearance.describe(crops)) == 3


def test_the_svms_of_visibility_and_emotion_are_asked_on_the_device(clips, monkeypatch):
    asked, decide = set(), Svm.decision

    def on_meta(svm, features):
        if not features.is_meta:
            return decide(svm, features)
        asked.add(len(svm.centre))
        with OnlyMeta():
            return decide(svm, features)

    [tracks] = tt.PointTracker(device="cpu").track([clips[0].frames])
    monkeypatch.setattr(Svm, "decision", on_meta)
    model = tt.EmotionClassifier.pretrained().on("meta")
    for work in (
        partial(
            visible_parts, [Picture(clips[0].frames[0])], tracks.meshes.values[:1].numpy(), "meta"
        ),
        partial(model.read, tracks),
        partial(model.read, tt.Tracks(tracks.points)),
    ):
        with pytest.raises(NotImplementedError, match="copy out of meta"):  # to fetch the verdicts
            work()
    assert len(asked) == 3


@pytest.mark.parametrize("fault", [0, 0.05])
def test_a_compiled_step_that_differs_is_replaced_by_the_plain_one(fault, clips, recwarn):
    tracker, calls = make("robust", device="cpu"), []
    inputs = clips[0].frames, clips[0].points[0]
    expected, model = tracker.track(*inputs), tracker._filter(18).model
    plain = model.step

    def compiled(*arguments):
        calls.append(1)
        state, report = plain(*arguments)
        return updated(
            state, recent=state.recent.lerp(state.recent.roll(1, -1), 10 * fault)
        ), report

    model.step = CheckedStep(plain, compiled)
    assert torch.equal(tracker.track(*inputs).points, expected.points)
    assert len(calls) == (1 if fault else len(expected) - 1)
    assert sum("the plain step is used" in str(each.message) for each in recwarn) == bool(fault)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_cuda_without_a_gpu_is_a_clear_error():
    with pytest.raises(tt.InputError, match="sees no CUDA device"):
        tt.PointTracker(device="cuda")


def test_running_out_of_memory_shrinks_the_batch(clips, device, monkeypatch):
    inputs = [c.frames for c in clips], [c.points[0] for c in clips]
    expected = make("robust", device=device, batch_size=1).track(*inputs)
    track = Filter._track_batch

    def cramped(self, segments):
        if len(segments) > 1:
            raise torch.OutOfMemoryError
        return track(self, segments)

    monkeypatch.setattr(Filter, "_track_batch", cramped)
    for got, alone in zip(make("robust", device=device).track(*inputs), expected, strict=True):
        assert torch.equal(got.points, alone.points)


def distance(first, second, clips):
    """The mean distance between two results, in percent of the eye distance."""
    values = lambda result: getattr(result, "points", getattr(result, "boxes", None))  # noqa: E731
    gaps = [
        np.nanmean((values(a) - values(b)).abs().numpy()) / eye_distance(clip.points[0])
        for a, b, clip in zip(first, second, clips, strict=True)
    ]
    return 100 * np.mean(gaps)


@needs_cuda
@pytest.mark.parametrize("name", ["default", "default parts", "robust", "thesis", "best", "joint"])
def test_cuda_differs_from_the_cpu_as_seeds_do(name, clips):
    inputs = [c.frames for c in clips], [c.points[0] for c in clips]
    cpu, other_seed = (make(name, device="cpu", seed=seed).track(*inputs) for seed in (0, 1))
    together = make(name, device="cuda").track(*inputs)
    in_pairs = make(name, device="cuda", batch_size=2).track(*inputs)
    # The networks' last bits differ too, which may move an anchor by a frame.
    seeds = distance(cpu, other_seed, clips) + 0.3 * name.startswith("default")
    assert distance(cpu, together, clips) < 1.25 * seeds
    assert distance(together, in_pairs, clips) < 1.25 * seeds


@needs_cuda
def test_the_compiled_step_tracks_as_the_plain_one(clips):
    inputs = [c.frames for c in clips], [c.points[0] for c in clips]
    plain, other_seed = (make("robust", device="cuda", seed=s).track(*inputs) for s in (0, 1))
    compiled = make("robust", device="cuda", compile=True).track(*inputs)
    assert distance(plain, compiled, clips) < 1.25 * distance(plain, other_seed, clips)


@needs_cuda
def test_tf32_does_not_change_the_points(clips):
    inputs = [c.frames for c in clips], [c.points[0] for c in clips]
    exact = make("robust", device="cuda").track(*inputs)
    torch.set_float32_matmul_precision("high")
    try:
        coarse = make("robust", device="cuda").track(*inputs)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert distance(exact, coarse, clips) == 0


@needs_cuda
def test_frames_on_the_device_and_live_frames_match_host_frames(clips):
    tracker, clip = make("robust", device="cuda"), clips[0]
    frames = torch.from_numpy(clip.frames).cuda()
    host, resident = (tracker.track([f], [clip.points[0]])[0] for f in (clip.frames, frames))
    live = [tracker.start(frames[0], clip.points[0]), *map(tracker.update, frames[1:])]
    assert torch.equal(host.points, resident.points)
    assert torch.equal(host.points, torch.stack(live))
