import numpy as np
import pytest
import torch

from torchtrack.face import appearance
from torchtrack.face.appearance import SIZE, describe, histograms, place
from torchtrack.ops.poses import invert, transform
from torchtrack.synthetic.faces import face_model


def textures(count):
    noise = torch.rand(count, 1, 9, 9, generator=torch.Generator().manual_seed(0))
    smooth = torch.nn.functional.interpolate(noise, size=SIZE, mode="bilinear")[:, 0]
    return (255 * smooth).to(torch.uint8)


def test_a_row_depends_on_neither_its_batch_nor_mirroring(device):
    crops = textures(37).to(device)
    whole = describe(crops)
    assert torch.equal(whole, torch.cat([describe(chunk) for chunk in crops.split([1, 5, 31])]))
    assert torch.equal(whole, describe(crops.flip(2)))


def test_it_needs_no_host_synchronisation_and_takes_empty_batches():
    assert describe(textures(3).to("meta")).shape == (3, appearance.NUM_FEATURES)
    assert describe(textures(1)[:0]).shape == (0, appearance.NUM_FEATURES)
    assert place(torch.zeros(0, 18, 2)).shape == (0, 2, 3)


@pytest.mark.parametrize("orientation", range(12))
def test_a_ramp_votes_for_its_own_orientation_and_the_mirrored_one(orientation):
    angle, steps = orientation * np.pi / 6, torch.arange(SIZE) - SIZE / 2
    ramp = 128 + 3 * (np.cos(angle) * steps + np.sin(angle) * steps[:, None])
    votes = histograms(ramp.round().to(torch.uint8)[None]).view(10, 12, 4).sum((0, 2))
    expected = {orientation, (6 - orientation) % 12}
    assert set(votes.topk(len(expected)).indices.tolist()) == expected


def test_contrast_hardly_matters():
    crops = textures(4)
    bright, dim = describe(crops), describe(crops // 2)
    assert ((bright - dim).norm(dim=1) < 0.3 * (bright - bright.roll(1, 0)).norm(dim=1)).all()


def test_the_crop_follows_the_face():
    face = torch.tensor(face_model().mean[None, :, :2], dtype=torch.float32)
    moved = transform(torch.tensor([[[1.2, -2.0, 300], [2.0, 1.2, 40]]]), face)
    first, second = (transform(invert(place(points)), points) for points in (face, moved))
    torch.testing.assert_close(first, second, atol=1e-3, rtol=0)
    assert first.min() > 6 < SIZE - first.max()


def test_the_features_of_version_1_never_change():
    steps = torch.arange(SIZE)
    crop = ((steps * steps[:, None] * 3 // 7 + steps**2 // 5) % 256).to(torch.uint8)
    assert appearance.VERSION == 1
    expected = [-0.14819, 1.09467, 0.1279]
    assert describe(crop[None])[0, [0, 1, 191]].tolist() == pytest.approx(expected, abs=1e-5)
