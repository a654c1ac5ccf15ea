"""The Gaussian shape fit, which lets well-seen points vouch for badly seen ones."""

from pathlib import Path
import os

import numpy as np
import torch
from torch import Tensor

from torchtrack.landmarks import NUM_POINTS
from torchtrack.ops.solve import solve_positive
K = lambda name, default: float(os.environ.get(name, default))
PRIOR_FILE = Path(__file__).with_name("shape_prior.npz")

# Standard deviations in crop pixels: what a point may do on its own, in all and in one frame.
_OWN_MOTION, _OWN_STEP = K("OWN", 2.0), K("OWNSTEP", 0.7)
# The share of a whole expression, and of a whole head turn, that one frame typically holds.
_EXPRESSION_STEP, _TURN_STEP = K("ESTEP", 0.25), K("TSTEP", 0.15)
_HEAD_SHIFT, _HEAD_TWIST = 10.0, 0.1


def mean_face() -> Tensor:
    """The average neutral face (18, 2), centred, in crop pixels."""
    with np.load(PRIOR_FILE) as prior:
        return torch.from_numpy(prior["face"]).float()


class ShapeFit:
    """Two priors on the flattened points: their offset from neutral, and their latest step."""

    def __init__(self, device: torch.device) -> None:
        with np.load(PRIOR_FILE) as prior:
            expression, turn, face = prior["expression"], prior["turn"], prior["face"]
        shifts = np.tile(np.eye(2), NUM_POINTS) * _HEAD_SHIFT
        twists = np.stack([face, face[:, ::-1] * [-1, 1]]).reshape(2, -1) * _HEAD_TWIST
        head, own = shifts.T @ shifts + twists.T @ twists, np.eye(2 * NUM_POINTS)
        whole = head + expression + turn + _OWN_MOTION**2 * own
        step = head + _EXPRESSION_STEP**2 * expression + _TURN_STEP**2 * turn + _OWN_STEP**2 * own
        self._whole = torch.from_numpy(np.linalg.inv(whole)).to(device)
        self._both = self._whole + torch.from_numpy(np.linalg.inv(step)).to(device)

    def __call__(self, neutral: Tensor, expected: Tensor, measured: Tensor, precision: Tensor) -> Tensor:
        """The most probable points (B, 18, 2), given measurements with precisions (B, 18, 2, 2).

        The algebra is in float64, so that rounding it to float32 hides how it was batched.
        """
        batch = len(neutral)
        pull = (precision * (measured - expected)[:, :, None]).sum(-1).view(batch, -1).double()
        pull = torch.addmm(pull, (neutral - expected).view(batch, -1).double(), self._whole)
        return expected + solve_positive(self._both, precision, pull).view_as(expected)
