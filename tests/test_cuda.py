"""That every step could be a CUDA graph, which needs no GPU; and CUDA against the CPU."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import torchtrack as tt
from torchtrack.landmarks import eye_distance
from torchtrack.streaming.batch import Batch
from torchtrack.streaming.model import map_state
from torchtrack.synthetic import make_clip

TRACKERS = {
    "robust": (tt.PointTracker, {}),
    "described": (tt.PointTracker, {"descriptors": True}),
    "thesis": (tt.PointTracker, {"method": "thesis"}),
    "rejecting": (tt.PointTracker, {"method": "thesis", "sampling": "reject"}),
    "best": (tt.PartTracker, {"mode": "best"}),
    "joint": (tt.PartTracker, {"mode": "joint"}),
}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def make(name, **settings):
    kind, own = TRACKERS[name]
    return kind(reanchor=False, **own, **settings)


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


@pytest.mark.parametrize("name", TRACKERS)
def test_step_needs_no_values_and_stays_on_its_device(name, clips):
    """Meta tensors have no values, so a host synchronisation or a data-dependent shape raises."""
    tracker = make(name, device="cpu")
    real = tracker._model
    points = torch.as_tensor(clips[0].points[:3]).float()
    crops = torch.zeros(3, real.crop_size, real.crop_size, dtype=torch.uint8)
    state = map_state(lambda x: x.to("meta"), real.start(crops, real.place(points), points, points))
    tracker.device = torch.device("meta")
    model, crops, frame = tracker._make_model(), crops.to("meta"), torch.arange(3, device="meta")
    with OnlyMeta():
        after = model.step(state, crops, frame)
    layout = lambda x: (x.shape, x.dtype)  # noqa: E731
    assert map_state(layout, after) == map_state(layout, state)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_cuda_without_a_gpu_is_a_clear_error():
    with pytest.raises(tt.InputError, match="sees no CUDA device"):
        tt.PointTracker(device="cuda")


def test_running_out_of_memory_shrinks_the_batch(clips, device, monkeypatch):
    inputs = [c.frames for c in clips], [c.points[0] for c in clips]
    expected = make("robust", device=device, batch_size=1).track(*inputs)
    advance = Batch.advance

    def cramped(batch):
        if len(batch.numbers) > 1 and batch.numbers.max() == 5:
            raise torch.OutOfMemoryError
        return advance(batch)

    monkeypatch.setattr(Batch, "advance", cramped)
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
@pytest.mark.parametrize("name", ["robust", "thesis", "best", "joint"])
def test_cuda_differs_from_the_cpu_as_seeds_do(name, clips):
    inputs = [c.frames for c in clips], [c.points[0] for c in clips]
    cpu, other_seed = (make(name, device="cpu", seed=seed).track(*inputs) for seed in (0, 1))
    together = make(name, device="cuda").track(*inputs)
    in_pairs = make(name, device="cuda", batch_size=2).track(*inputs)
    seeds = distance(cpu, other_seed, clips)
    assert distance(cpu, together, clips) < 1.25 * seeds
    assert distance(together, in_pairs, clips) < 1.25 * seeds


@needs_cuda
@pytest.mark.xfail(reason="with torch 2.11, some compiled templates differ: see docs/gpu.md")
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
