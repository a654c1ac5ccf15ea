"""The linear system of a Gaussian shape fit."""

import torch
from torch import Tensor

from torchtrack import kernels


def solve_positive(shared: Tensor, blocks: Tensor, right: Tensor) -> Tensor:
    """Solve (`shared` + `blocks` on the diagonal) x = `right`, for each clip, as float32.

    Args:
        shared: (2P, 2P) float64, positive definite.
        blocks: (B, P, 2, 2), positive definite.
        right: (B, 2P) float64.
    """
    if kernels.run_on(right.device):
        from torchtrack.kernels import solve

        return solve.solve_positive(shared, blocks, right)
    batch, points = blocks.shape[:2]
    system = shared.expand(batch, -1, -1).clone()
    system.view(batch, points, 2, points, 2).diagonal(0, 1, 3).add_(
        blocks.double().permute(0, 2, 3, 1)
    )
    factor = torch.linalg.cholesky_ex(system).L
    half = torch.linalg.solve_triangular(factor, right[..., None], upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True)[..., 0].float()
