import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage

from torchtrack.ops.ncc import ncc_maps, standardise
from torchtrack.ops.patches import cut_centred, cut_patches, read_maps


def pixels(*shape, seed=0):
    return torch.randint(
        256, shape, generator=torch.Generator().manual_seed(seed), dtype=torch.uint8
    )


@pytest.mark.parametrize(("count", "side", "size"), [(3, 27, 15), (40, 27, 15), (2, 32, 20)])
def test_maps_match_opencv(count, side, size, device):
    patches = pixels(1, count, side, side)
    templates = (
        patches[..., 4 : 4 + size, 7 : 7 + size] // 2 + pixels(1, count, size, size, seed=1) // 4
    )
    maps = ncc_maps(patches.to(device), standardise(templates.flatten(2).float()).to(device)).cpu()
    for got, patch, template in zip(maps[0], patches[0].numpy(), templates[0].numpy(), strict=True):
        np.testing.assert_allclose(
            got, cv2.matchTemplate(patch, template, cv2.TM_CCOEFF_NORMED), atol=2e-3
        )


KINDS = {
    "0 to 1": lambda x: x / 255,
    "0 to 255": lambda x: x.float(),
    "-1 to 1": lambda x: x.double() / 127.5 - 1,
    "normalised": lambda x: (x / 255 - 0.45) / 0.22,
    "16 bits": lambda x: x.int() * 257,
    "8 bits": lambda x: x,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [15, 41])
def test_any_range_and_shape_matches_opencv_with_or_without_standardising(kind, size, device):
    image = 200 + pixels(50, 70) // 8
    template = image[4 : 4 + size, 7 : 7 + size] - pixels(size, size, seed=1) // 32
    expected = cv2.matchTemplate(image.numpy(), template.numpy(), cv2.TM_CCOEFF_NORMED)
    image, template = (KINDS[kind](each).to(device) for each in (image, template))
    for given in (template, template.flatten(), standardise(template.flatten())):
        np.testing.assert_allclose(ncc_maps(image, given).cpu(), expected, atol=4e-3)
    assert float(standardise(template.flatten()).norm()) == pytest.approx(1, abs=1e-4)


def test_a_map_does_not_depend_on_its_batch():
    patches, templates = pixels(9, 18, 27, 27), standardise(pixels(9, 18, 225, seed=1))
    assert torch.equal(ncc_maps(patches, templates)[4], ncc_maps(patches[4], templates[4]))


def test_faint_bright_texture_matches_float64():
    patch = 252 + pixels(1, 1, 27, 27) // 64
    template = patch[..., 3:18, 5:20].flatten(2)
    windows = torch.nn.functional.unfold(patch.double(), 15)[0].T
    expected = np.corrcoef(template[0].double(), windows)[0, 1:]
    np.testing.assert_allclose(
        ncc_maps(patch, standardise(template.float())).flatten(), expected, atol=2e-3
    )


@pytest.mark.parametrize("level", [0, 77, 255])
def test_flat_patches_and_templates_give_zero(level, device):
    flat, busy = (
        torch.full((1, 1, 27, 27), level, dtype=torch.uint8, device=device),
        pixels(1, 1, 27, 27).to(device),
    )
    for patch, source in ((flat, busy), (busy, flat), (flat, flat)):
        maps = ncc_maps(patch, standardise(source[..., :15, :15].flatten(2).float()))
        assert maps.abs().max() < 1e-4


def test_patches_at_the_border_move_inside(device):
    images = pixels(2, 20, 20)
    wanted = torch.tensor([[[3.0, 4], [-5, 30]], [[19, -1], [float("nan"), 2]]])
    patches, corners = cut_patches(images.to(device), wanted.to(device), 6, 4)
    assert corners.tolist() == [[[3, 4], [0, 16]], [[14, 0], [0, 2]]]
    assert torch.equal(patches[0, 1].cpu(), images[0, 16:, :6])
    assert torch.equal(patches[1, 0].cpu(), images[1, :4, 14:])


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
def test_patches_come_from_frames_that_are_not_square(shape):
    images = pixels(2, *shape)
    patches, corners = cut_patches(images, [[[3.7, 4]], [[99, 99]]], 6, 4)
    assert corners.tolist() == [[[3, 4]], [[shape[1] - 6, shape[0] - 4]]]
    assert torch.equal(patches[0, 0], images[0, 4:8, 3:9])
    assert torch.equal(patches[1, 0], images[1, -4:, -6:])


def test_centred_patches_match_opencv(device):
    image, centre = pixels(1, 40, 40), (17.25, 20.75)
    got = cut_centred(image.to(device), torch.tensor([[centre]], device=device), 15).cpu()
    expected = cv2.getRectSubPix(image[0].numpy(), (15, 15), centre, patchType=cv2.CV_32F)
    np.testing.assert_allclose(got.view(15, 15), expected, atol=1e-3)


def test_maps_are_read_as_scipy_reads_them(device):
    generator = torch.Generator().manual_seed(0)
    maps, places = (
        torch.rand(1, 12, 5, generator=generator),
        torch.rand(1, 2, 50, generator=generator),
    )
    places *= torch.tensor([[4], [11]])
    expected = ndimage.map_coordinates(maps[0], places[0].flip(0), order=1)
    np.testing.assert_allclose(
        read_maps(maps.to(device), places.to(device))[0].cpu(), expected, atol=1e-5
    )
