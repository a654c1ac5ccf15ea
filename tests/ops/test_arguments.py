"""Plain numbers, lists and floating-point images give what tensors and 8-bit images give."""

import numpy as np
import pytest
import torch

from torchtrack import InputError, ops
from torchtrack.config import TrackerConfig
from torchtrack.filtering import Noise, particle_step

IMAGES = torch.randint(256, (2, 20, 24), generator=torch.Generator().manual_seed(0)).byte()
POINTS = [[[0, 0], [4, 1], [2, 7]]]
POSE = [[[0, -2, 5], [2, 0, 1]]]
CALLS = [
    (ops.truncated_normal, [0, 1, -1, np.inf, [0.1, 0.9]]),
    (ops.truncated_triangular, [0, 2, -1, 5, 0.3]),
    (ops.normal_mass, [0, 1, -1, [1, 2]]),
    (ops.triangular_mass, [0, 2, -1, 1]),
    (ops.normalise, [[0, -1, -np.inf]]),
    (ops.resample, [[1, 0, 3], [0, 0.2, 0.9]]),
    (ops.multinomial_picks, [[0.7, 0.2]]),
    (ops.systematic_picks, [[0.7, 0.2]]),
    (ops.standardise, [[3, 90, 17, 4]]),
    (ops.read_maps, [[[0, 10], [20, 30]], [[0.5], [1]]]),
    (ops.transform, [POSE, POINTS]),
    (ops.invert, [POSE]),
    (ops.similarity_fitter, [POINTS, [1, 2, 1]]),
    (lambda points: ops.fit_pose(ops.similarity_fitter(POINTS), points), [POINTS]),
    (lambda centres: ops.cut_centred(IMAGES[:1], centres, 5), [[[[9, 8]]]]),
    (lambda boxes: ops.hog(IMAGES[0], boxes), [[[9], [9], [12], [10]]]),
]


@pytest.mark.parametrize(("function", "arguments"), CALLS)
@pytest.mark.parametrize("given", [lambda x: x, np.array, torch.tensor])
def test_numbers_stand_for_tensors(function, arguments, given):
    expected = function(*(torch.tensor(each, dtype=torch.float32) for each in arguments))
    assert torch.equal(function(*map(given, arguments)), expected)


def test_numbers_follow_the_tensors_device():
    assert ops.truncated_normal(0, 1, [-1], 1, torch.empty(5, device="meta")).is_meta


@pytest.mark.parametrize("white", [1, 255])
def test_floats_give_what_grey_levels_give(white):
    floats, box = IMAGES / 255 * white, torch.tensor([[9.0], [9], [12], [10]]).expand(2, 4, 1)
    torch.testing.assert_close(ops.hog(floats, box), ops.hog(IMAGES, box), atol=2e-3, rtol=0)
    dark = ops.dark_pixels(IMAGES, block=5, margin=10.01)
    assert dark.any()
    assert torch.equal(ops.dark_pixels(floats, block=5, margin=10.01), dark)


def test_noise_takes_plain_settings_and_frame_numbers():
    config = TrackerConfig(num_particles=7, seed=3, resampling="systematic")
    expected = Noise(config, torch.device("cpu"), filters=1, dimensions=2).draw(torch.tensor([4]))
    noise = Noise(num_particles=7, seed=3, resampling="systematic", dimensions=2)
    for frame in (4, [4], torch.tensor(4)):
        assert all(map(torch.equal, noise.draw(frame), expected))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ops.cut_patches(IMAGES, [[[0, 0]]], 5), r"got \(2, 20, 24\) and \(1, 1, 2\)"),
        (lambda: ops.cut_patches(IMAGES[:1], [[[0, 0]]], 21), "does not fit in images of 24x20"),
        (lambda: ops.ncc_maps(IMAGES, IMAGES[:, :4, :9]), r"and \(2, 4, 9\)"),
        (lambda: ops.ncc_maps(IMAGES[:, :4], IMAGES[:, :5, :5]), "that fit"),
        (lambda: ops.read_maps(IMAGES, torch.zeros(2, 6, 2)), r"\(\.\.\., 2, N\)"),
        (lambda: Noise(particles=5, dimensions=1), "num_particles"),
        (lambda: Noise(dimensions=9, stratified=True), "from 1 to 8"),
        (lambda: particle_step(abs, abs, Noise(dimensions=1).draw(0)), "a log weight"),
    ],
)
def test_a_wrong_shape_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
