"""Fit the 18-point face model behind the synthetic faces, from the ICT face model.

python experiments/models/fit_face_model.py $TORCHTRACK_DATA/ict-facekit/landmarks68.npz
"""

import argparse
from pathlib import Path

import numpy as np

from torchtrack.landmarks import MIRROR, eye_distance, from_scheme
from torchtrack.synthetic.faces import FACE_MODEL_PATH

IDENTITY_COMPONENTS = 24
# FACS action units as sums of the model's expression shapes, both sides together.
SHAPES = {
    1: ("browInnerUp",),
    2: ("browOuterUp",),
    4: ("browDown",),
    5: ("eyeWide",),
    6: ("cheekSquint",),
    7: ("eyeSquint",),
    9: ("noseSneer",),
    10: ("mouthUpperUp",),
    12: ("mouthSmile",),
    14: ("mouthDimple",),
    15: ("mouthFrown",),
    16: ("mouthLowerDown",),
    17: ("mouthShrugLower",),
    18: ("mouthPucker",),
    20: ("mouthStretch",),
    22: ("mouthFunnel",),
    24: ("mouthPress", "mouthRollLower", "mouthRollUpper"),
    26: ("jawOpen",),
    43: ("eyeBlink",),
    63: ("eyeLookUp",),
    64: ("eyeLookDown",),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("landmarks", type=Path, help="the ICT model's iBUG-68 vertices (.npz)")
    source = np.load(parser.parse_args().landmarks)
    # Outer eye corners 100 apart, y down as in images, z toward the camera.
    scale = np.array([1, -1, 1]) * 100 / eye_distance(from_scheme(source["neutral"], "ibug"))
    mean, expressions, identities = (
        from_scheme(source[name], "ibug") * scale
        for name in ("neutral", "expressions", "identities")
    )
    names = [name.split("_")[0] for name in source["expression_names"]]
    actions = np.stack([expressions[np.isin(names, shapes)].sum(0) for shapes in SHAPES.values()])
    actions = (actions + actions[:, MIRROR] * [-1, 1, 1]) / 2
    _, spread, axes = np.linalg.svd(identities.reshape(len(identities), -1), full_matrices=False)
    components = (spread[:, None] * axes)[:IDENTITY_COMPONENTS].reshape(-1, *mean.shape)
    np.savez_compressed(
        FACE_MODEL_PATH,
        mean=(mean - mean.mean(0)).astype(np.float32),
        identities=components.astype(np.float32),
        units=np.array(list(SHAPES)),
        actions=actions.astype(np.float32),
    )


if __name__ == "__main__":
    main()
