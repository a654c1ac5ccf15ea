import numpy as np
import torch
from scipy.linalg import block_diag

from torchtrack.ops.poses import fit_pose, invert, level_pose, similarity_fitter, transform
from torchtrack.ops.solve import solve_positive


def test_the_fitted_pose_is_the_weighted_least_squares_one(device):
    rng = np.random.default_rng(0)
    shape, points, trust = (
        rng.normal(size=(18, 2)) * 30,
        rng.normal(size=(18, 2)) * 30,
        rng.random(18),
    )
    design = np.stack([shape @ [1, 1j], np.ones(18)], 1) * np.sqrt(trust)[:, None]
    turn, shift = np.linalg.lstsq(design, points @ [1, 1j] * np.sqrt(trust), rcond=None)[0]
    shape, points, trust = (
        torch.tensor(x, dtype=torch.float32, device=device) for x in (shape, points, trust)
    )
    pose = fit_pose(similarity_fitter(shape[None], trust), points[None])[0].cpu()
    expected = [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]]
    np.testing.assert_allclose(pose, expected, atol=1e-4)


def test_a_level_pose_puts_the_outer_eye_corners_in_place(device):
    points = torch.rand(20, 18, 2, generator=torch.Generator().manual_seed(0)).to(device) * 500
    inside = transform(invert(level_pose(points, 128, 43)), points)[:, 4:6].cpu()
    np.testing.assert_allclose(inside, np.tile([[31.5, 43], [95.5, 43]], (20, 1, 1)), atol=1e-2)


def test_the_shape_system_is_solved_as_numpy_solves_it(device):
    rng = np.random.default_rng(0)
    shared, blocks = np.cov(rng.normal(size=(36, 80))), rng.normal(size=(18, 2, 2))
    blocks, right = blocks @ blocks.transpose(0, 2, 1), rng.normal(size=36)
    inputs = torch.tensor(shared), torch.tensor(blocks[None]).float(), torch.tensor(right[None])
    found = solve_positive(*(each.to(device) for each in inputs))[0].cpu()
    np.testing.assert_allclose(
        found, np.linalg.solve(shared + block_diag(*blocks), right), atol=1e-4
    )
