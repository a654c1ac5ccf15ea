import cv2
import numpy as np
import pandas as pd
import pytest
import torch

import torchtrack as tt
from experiments.benchmarks.measuring import error
from tests.points.plain_thesis import PlainThesis, conditional, implied, measures
from torchtrack.config import PointConfig
from torchtrack.face.crop import cut
from torchtrack.io.pointfiles import read_points
from torchtrack.ops.blobs import label_blobs
from torchtrack.ops.poses import invert, level_pose, transform
from torchtrack.points.thesis import Thesis, blobs
from torchtrack.points.thesis.bounds import violations
from torchtrack.points.thesis.stages import ORDER
from torchtrack.streaming.model import map_state
from torchtrack.synthetic import make_clip

CPU = torch.device("cpu")


def started(model, image, points):
    points = torch.tensor(points)[None].float()
    pose = model.place(points)
    crops = torch.from_numpy(cut(image, pose[0].numpy(), model.crop_size))[None]
    return model.start(crops, pose, points)[0], crops


def strained(model, seed, copies):
    """Copies of a state whose particles have strayed, on a noisy crop: the bounds must work."""
    clip = make_clip("neutral", frames=1, size=(240, 320), face_size=0.3, seed=seed, grey=True)
    state, crops = started(model, clip.frames[0], clip.points[0])
    generator = torch.Generator().manual_seed(seed)
    moved = state.points + 3 * torch.randn(state.points.shape, generator=generator)
    particles = moved[..., None] + torch.randn(state.particles.shape, generator=generator)
    crops = crops // 4 + torch.randint(190, crops.shape, generator=generator, dtype=torch.uint8)
    state = state._replace(points=moved, particles=particles)
    return map_state(lambda x: x.repeat_interleave(copies, 0), state), crops.repeat(copies, 1, 1)


def by_number(values):
    return {point + 1: value.double().numpy() for point, value in zip(ORDER, values, strict=True)}


@pytest.mark.parametrize("seed", [0, 1])
def test_the_batched_step_agrees_in_distribution_with_the_plain_one(seed):
    model = Thesis(PointConfig(method="thesis", blobs=False, num_particles=48), CPU)
    state, crops = strained(model, seed, 400)
    _, report = model.step(state, crops, torch.arange(400))
    batched = transform(invert(state.pose), report["points"]).numpy()

    scene, rng = model.observe(state, crops), np.random.default_rng(seed)
    inputs = [by_number(x[0]) for x in (scene.maps, scene.origin, scene.neutral, scene.previous.mT)]
    plain = np.array([PlainThesis(*inputs, rng).step() for _ in range(50)])
    z = (batched.mean(0) - plain.mean(0)) / np.sqrt(batched.var(0) / 400 + plain.var(0) / 50)
    assert np.abs(z).max() < 4
    assert np.exp(np.log(batched.std(0) / plain.std(0)).mean()) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("proposal", ["normal", "triangular"])
@pytest.mark.parametrize("seed", range(4))
def test_every_drawn_particle_is_inside_its_bounds(seed, proposal):
    model = Thesis(PointConfig(method="thesis", proposal=proposal, seed=seed, blobs=False), CPU)
    state, crops = strained(model, seed, 1)
    outside = []

    def watched(draw):
        def checked(centre, scale, lower, upper, uniform):
            values = draw(centre, scale, lower, upper, uniform)
            low, high = torch.minimum(lower, upper), torch.maximum(lower, upper)
            outside.append(int((~((values >= low) & (values <= high))).sum()))
            return values

        return checked

    for sampler in model.samplers:
        sampler.draw = watched(sampler.draw)
    after, _ = model.step(state, crops, torch.tensor([1]))
    assert outside == [0] * 10

    # And those are the thesis's bounds: the survivors keep its inequalities, written out apart.
    particles, means = by_number(after.particles[0].mT), by_number(after.points[0])
    sizes = measures(by_number(state.neutral[0]))
    for point in (7, 8, 9, 10, 15, 16, 17, 18):
        low, high = conditional(point, means, sizes)
        assert ((particles[point] > low - 1e-3) & (particles[point] < high + 1e-3)).all(), point
    for known, point in ((3, 5), (4, 6), (3, 4), (5, 6), (11, 13), (12, 14)):
        for at, other in zip(particles[known], particles[point], strict=True):
            low, high = implied(known, at, point, means, sizes)
            assert ((other > low - 1e-3) & (other < high + 1e-3)).all(), (known, point)


def test_the_orders_are_dealt_evenly():
    eyes, brows = (s.stage.orders for s in Thesis(PointConfig(method="thesis"), CPU).samplers[1:3])
    assert eyes.unique(dim=1, return_counts=True)[1].tolist() == [4] * 24
    assert brows.unique(dim=1, return_counts=True)[1].tolist() == [48] * 2


ABLATIONS = [
    {"blobs": False},
    {"bounds": False},
    {"orders": False},
    {"proposal": "triangular"},
    {"sampling": "reject"},
]


@pytest.mark.parametrize("ablation", ABLATIONS, ids=str)
def test_each_ablation_changes_the_result_and_still_tracks(ablation, device):
    clip = make_clip("surprise", frames=15, size=(240, 320), face_size=0.35)
    inputs = [clip.frames], [clip.points[0]]
    full, other = (
        tt.PointTracker(method="thesis", device=device, **each).track(*inputs)[0]
        for each in ({}, ablation)
    )
    assert not torch.equal(full.points, other.points)
    standing_still = error([clip.points[:1]], [clip.points[-1:]])
    for tracks in (full, other):
        assert error([tracks.points[-1:]], [clip.points[-1:]]) < 0.6 * standing_still


def neutral_faces(data):
    table = pd.read_csv(data / "london/neutral_points.csv", index_col="image")
    london = {
        data / "london/neutral" / name: row.to_numpy().reshape(18, 2)
        for name, row in table.iterrows()
    }
    imm = {f: read_points(f.with_suffix(".asf"), clip=f) for f in sorted(data.glob("imm/*-1?.jpg"))}
    return {"london": london, "imm": imm}


@pytest.mark.parametrize("name", ["london", "imm"])
def test_real_neutral_faces_keep_the_bounds(name, data):
    points = torch.tensor(np.array(list(neutral_faces(data)[name].values()))).float()
    upright = transform(invert(level_pose(points, 128, 43)), points)
    broken = violations(upright, upright) > 0
    assert (~broken.any(1)).float().mean() >= 0.95


def test_on_real_faces_the_blobs_are_whole_and_hold_the_marked_points(data, monkeypatch):
    model, whole, inside, narrowed = Thesis(PointConfig(method="thesis"), CPU), [], [], []

    def compared(cells, sweeps):
        labels = label_blobs(cells, sweeps=sweeps)
        for mask, ours in zip(cells.numpy().astype(np.uint8), labels.numpy(), strict=True):
            whole.append(len(np.unique(ours)) == cv2.connectedComponents(mask, connectivity=4)[0])
        return labels

    monkeypatch.setattr(blobs, "label_blobs", compared)
    for file, points in neutral_faces(data)["imm"].items():
        state, crops = started(model, cv2.imread(str(file), 0), points)
        face = state.neutral[:, model._unorder]
        lower, upper = blobs.blob_bounds(crops, face)
        inside.append(((face >= lower) & (face <= upper)).all(2)[0, [10, 11, 12, 13, 16, 17]])
        narrowed.append(upper[0, [10, 11, 16], 0] < 200)
    assert np.mean(whole) >= 0.95
    assert np.mean(inside) >= 0.9
    assert np.mean(narrowed) >= 0.7
