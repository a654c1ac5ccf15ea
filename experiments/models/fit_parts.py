"""Fit the part models that ship, on the Face Research Lab London Set (CC BY 4.0).

    python -m experiments.models.fit_parts LONDON_FOLDER

The neutral faces have the set's own marks. The smiling faces are model-labelled: they have the
landmark network's points, moved by that network's mean difference from the marks. All brows are
model-labelled, as the set marks a brow's lower edge and every other scheme its middle or top.
"""

import sys
from pathlib import Path

import numpy as np

from torchtrack.face.finder import find_faces
from torchtrack.io.frames import open_clip
from torchtrack.io.pointfiles import read_points
from torchtrack.landmarks import POINT_NAMES, eye_distance, from_scheme
from torchtrack.parts.alterations import Face
from torchtrack.parts.classifiers import PRETRAINED
from torchtrack.parts.fitting import fit_classifiers
from torchtrack.svm import save_model


def _seen(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """An image and the landmark network's 18 points in it."""
    with open_clip(path) as reader:
        [image], _ = reader.read(1)
    [meshes] = find_faces([image])
    if not len(meshes):
        raise SystemExit(f"{path}: no face was found")
    return image, from_scheme(meshes[0, :, :2], "mesh")


def london_faces(folder: Path) -> list[Face]:
    """Each person's neutral face and then their smiling one."""
    paths = sorted((folder / "neutral").glob("*.jpg"))
    neutral = [_seen(path) for path in paths]
    seen = np.array([points for _, points in neutral])
    marks = np.array([read_points(folder / "neutral_points.csv", clip=path) for path in paths])
    brows = [name.startswith("brow") for name in POINT_NAMES]
    marks[:, brows] = seen[:, brows]
    difference = ((marks - seen) / eye_distance(seen)[:, None, None]).mean(0)
    faces = []
    for path, (image, _), points in zip(paths, neutral, marks, strict=True):
        smile, smiling = _seen(folder / "smiling" / path.name)
        faces += [
            Face.of(image, points),
            Face.of(smile, smiling + difference * eye_distance(smiling)),
        ]
    return faces


if __name__ == "__main__":
    model = fit_classifiers(london_faces(Path(sys.argv[1])), seed=0)
    save_model(PRETRAINED, model)
    print(model.metadata)
