"""Fit the typical face behind the head pose and the 68 points.

python -m experiments.models.fit_typical_face $TORCHTRACK_DATA

The mean mesh and the differences between people come from the London Set's neutral faces, the
movements from the ICT face model, and what a turn does to the mesh from Pointing'04.
"""

import argparse
import re
from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from torchtrack.face.finder import find_faces
from torchtrack.landmarks import INDEX, NUM_POINTS, eye_distance, from_scheme
from torchtrack.measures.posing import Heads, mesh_heads
from torchtrack.measures.rotations import Array, align
from torchtrack.measures.typical import (
    MEASURED,
    TYPICAL_FACE_PATH,
    WHOLE,
    TypicalFace,
    lay_out,
    mesh_to_68,
    turn_terms,
    typical_face,
)

# The spread of each ICT expression's weight.
EXPRESSION = 0.35
# Any smooth movement that the ICT model lacks: its spread and its reach.
SMOOTH, REACH = 0.8, 15.0
FLIP = np.array([-1, 1, 1])


def mirror_order(shape: Array) -> Array:
    """The index (P,) of each point's mirror image in a frontal shape (P, 3)."""
    return linear_sum_assignment(((shape[:, None] - shape * FLIP) ** 2).sum(2))[1]


def in_eye_units(mesh: Array) -> Array:
    points = from_scheme(mesh, "mesh")
    centre = points[[INDEX["eye_outer_left"], INDEX["eye_outer_right"]]].mean(0)
    return (mesh - centre) * 100 / eye_distance(points)


def frontal_meshes(meshes: Array, reference: Array, weights: Array) -> Array:
    """Meshes (N, 468, 3), each laid rigidly on the reference."""
    rotations, scales = align(meshes, reference, weights)
    centred = meshes - (weights[1] @ meshes)[:, None]
    return centred @ rotations / scales[:, None, None] + weights[1] @ reference


def mean_mesh(meshes: Array) -> Array:
    """The symmetric mean (468, 3) of frontal photographs' meshes."""
    even = np.full((2, meshes.shape[1]), 1 / meshes.shape[1])
    mean = np.mean([in_eye_units(mesh) for mesh in meshes], 0)
    mean = frontal_meshes(meshes, mean, even).mean(0)
    return in_eye_units((mean + (mean * FLIP)[mirror_order(mean)]) / 2)


def read_rgb(path: Path) -> Any:
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def photograph_meshes(paths: Iterable[Path]) -> Array:
    """The mesh (N, 468, 3) of the largest face in each photograph."""
    return np.array([faces[0] for faces in find_faces(map(read_rgb, paths))], float)


def london_meshes(data: Path) -> Array:
    """Those of the London Set's neutral faces."""
    return photograph_meshes(sorted((data / "london" / "neutral").glob("*.jpg")))


def pointing_photographs(data: Path) -> tuple[list[Path], Array]:
    """Pointing'04 within 45° of yaw and 30° of pitch, by person, and those angles (N, 2)."""
    paths = sorted((data / "pointing04").glob("*.jpg"))
    angles = np.array([re.findall(r"[+-]\d+", path.name)[::-1] for path in paths], float)
    kept = (np.abs(angles) <= (45, 30)).all(1)
    return list(compress(paths, kept)), angles[kept]


def ict_expressions(data: Path) -> dict[str, Array]:
    """The ICT model's expressions, as offsets (68, 3) in the typical face's axes and units."""
    source = np.load(data / "ict-facekit" / "landmarks68.npz")
    scale = np.array([1, -1, -1]) * 100 / eye_distance(from_scheme(source["neutral"], "ibug"))
    return dict(
        zip(source["expression_names"].tolist(), source["expressions"] * scale, strict=True)
    )


def fit_turning(heads: Heads, people: NDArray) -> Array:
    """How each person's frontal shape changes with `turn_terms`, also in a mirror."""
    mirrored = (heads.shapes * FLIP)[:, mirror_order(heads.shapes.mean(0))]
    same = (people[:, None] == people) / (people[:, None] == people).sum(1)
    terms = [turn_terms(turns) for turns in (heads.turns, heads.turns * (-1, 1))]
    shapes = np.concatenate([heads.shapes, mirrored])[..., :2].reshape(2 * len(people), -1)
    return np.linalg.lstsq(np.concatenate([each - same @ each for each in terms]), shapes)[0]


def fit(meshes: Array, expressions: Array) -> TypicalFace:
    """All but `turning`, from neutral meshes (N, 468, 3) and expressions (M, 68, 3)."""
    mesh = mean_mesh(meshes)
    shape = mesh_to_68(mesh)
    moves = EXPRESSION * expressions[..., :2].reshape(len(expressions), -1)
    nearness = np.exp(-((shape[:, None] - shape) ** 2).sum(2) / (2 * REACH**2))
    covariance = moves.T @ moves + SMOOTH**2 * np.kron(nearness, np.eye(2))
    pick, whole = (np.kron(lay_out(np.eye(68), count), np.eye(2)) for count in (NUM_POINTS, WHOLE))
    expression = pick @ covariance @ pick.T
    follow = np.linalg.solve(expression, pick @ covariance @ whole.T)

    # A vertex moves about as much as the points around it do. The rotation needs the whole face,
    # while the size must not grow as the jaw drops.
    mobility = (moves**2).sum(0).reshape(-1, 2).sum(1)
    around = ((mesh[:, None] - shape) ** 2).sum(2).clip(1) ** -2
    rigidity = (around @ mobility / around.sum(1) + 1) ** np.array([[-0.5], [-2]])
    rigidity /= rigidity.sum(1, keepdims=True)

    people = from_scheme(frontal_meshes(meshes, mesh, rigidity) - mesh, "mesh")[..., :2]
    identity = np.cov(people.reshape(len(people), -1).T)
    return TypicalFace(
        mesh, rigidity, follow, expression, identity, turning=np.zeros((4, 2 * MEASURED))
    )


def save(typical: TypicalFace) -> None:
    np.savez_compressed(TYPICAL_FACE_PATH, **typical._asdict())
    typical_face.cache_clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds london/, pointing04/ and ict-facekit/")
    data = parser.parse_args().data
    expressions = ict_expressions(data)
    del expressions["mouthClose"]  # it only corrects `jawOpen`, and no face makes it alone
    typical = fit(london_meshes(data), np.stack(list(expressions.values())))
    # The turned heads are posed by the face just fitted.
    save(typical)
    paths, _ = pointing_photographs(data)
    people = np.array([path.name.split("_")[0] for path in paths])
    save(typical._replace(turning=fit_turning(mesh_heads(photograph_meshes(paths)), people)))


if __name__ == "__main__":
    main()
