"""Fit the robust tracker's shape prior: how the 18 points move together.

python -m experiments.models.fit_shape_prior $TORCHTRACK_DATA/ict-facekit/landmarks68.npz
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from torchtrack.landmarks import MIRROR, eye_distance, from_scheme
from torchtrack.ops.poses import EYE_DISTANCE
from torchtrack.points.shape import PRIOR_FILE

# Standard deviations: of each expression shape's weight, and of yaw and pitch in radians.
BOTH_SIDES, ONE_SIDE, TURN = 0.6, 0.2, 0.35


def fit(file: Path) -> dict[str, Any]:
    """Covariances (36, 36), in crop pixels, of the motion from expression and from head turns."""
    model = np.load(file)
    neutral = from_scheme(model["neutral"], "ibug")
    scale = np.array([1, -1, 1]) * EYE_DISTANCE / eye_distance(neutral)
    face = (neutral - neutral.mean(0)) * scale
    shapes = from_scheme(model["expressions"], "ibug") * scale
    mirrored = shapes[:, MIRROR] * [-1, 1, 1]
    is_sided = np.char.endswith(model["expression_names"], "_L")
    is_sided |= np.char.endswith(model["expression_names"], "_R")
    # A sided shape comes twice in the sum, and one without sides is doubled by its mirror image.
    both = (shapes + mirrored) * np.where(is_sided, 0.5**0.5, 0.5)[:, None, None]
    modes = np.concatenate([BOTH_SIDES * both, ONE_SIDE * shapes])[..., :2].reshape(-1, 36)

    x, y, depth = face.T
    zero = np.zeros_like(x)
    # A turn shifts each point by its depth, and foreshortens and shears the face.
    turns = [(depth, zero), (zero, depth), (TURN * x, zero), (zero, TURN * y), (TURN * y, zero)]
    turn_modes = TURN * np.array(turns).transpose(0, 2, 1).reshape(-1, 36)
    return {"expression": modes.T @ modes, "turn": turn_modes.T @ turn_modes, "face": face[:, :2]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("landmarks", type=Path)
    np.savez(PRIOR_FILE, version=1, **fit(parser.parse_args().landmarks))
