"""The Gaussian shape fit, which lets well-seen points vouch for badly seen ones."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from torchtrack.landmarks import NUM_POINTS, POINT_NAMES
from torchtrack.ops.solve import solve_positive

PRIOR_FILE = Path(__file__).with_name("shape_prior.npz")

# Standard deviations in crop pixels: what a point may do on its own, in all and in one frame.
_OWN_MOTION = [
    1.0
    if name.startswith(("eye", "lid_lower"))
    else 3.0
    if name.startswith(("lip", "mouth"))
    else 2.0
    for name in POINT_NAMES
]
_OWN_STEP = 0.7
# The shares of the fitted spreads that apply to one frame, and to a head turn in all.
_EXPRESSION_STEP, _TURN_STEP, _TURN = 0.25, 0.15, 0.63
# The head's motion in the crop: pixels, and radians or a change of scale.
_HEAD_SHIFT, _HEAD_TWIST = 10.0, 0.1


class ShapeFit:
    """Two priors on the flattened points: their offset from neutral, and their latest step."""

    def __init__(self, device: torch.device) -> None:
        with np.load(PRIOR_FILE) as prior:
            expression, turn, face = prior["expression"], prior["turn"], prior["face"]
        shifts = np.tile(np.eye(2), NUM_POINTS) * _HEAD_SHIFT
        twists = np.stack([face, face[:, ::-1] * [-1, 1]]).reshape(2, -1) * _HEAD_TWIST
        head = shifts.T @ shifts + twists.T @ twists
        whole = head + expression + _TURN**2 * turn + np.diag(np.repeat(_OWN_MOTION, 2) ** 2)
        step = head + _EXPRESSION_STEP**2 * expression + _TURN_STEP**2 * turn
        step += _OWN_STEP**2 * np.eye(2 * NUM_POINTS)
        self._whole = torch.from_numpy(np.linalg.inv(whole)).to(device)
        self._both = self._whole + torch.from_numpy(np.linalg.inv(step)).to(device)

    def __call__(
        self, neutral: Tensor, expected: Tensor, moved: Tensor, precision: Tensor
    ) -> Tensor:
        """The most probable points (B, 18, 2).

        Args:
            neutral: The first frame's points.
            expected: The previous frame's, moved with the head.
            moved: How far from those each was measured.
            precision: The measurements' inverse covariances (B, 18, 2, 2).

        The algebra is in float64, so that rounding it to float32 hides how it was batched.
        """
        pull = (precision * moved.unsqueeze(2)).sum(-1).flatten(1).double()
        pull = pull.addmm_((neutral - expected).flatten(1).double(), self._whole)
        return expected + solve_positive(self._both, precision, pull).view_as(expected)
