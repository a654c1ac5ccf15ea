"""Faces with covers drawn over them, as the landmark network then sees them.

The mesh is fitted after the drawing, so it holds the lips and lids that the network imagines there.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from experiments.models.covers import Canvas, Field
from torchtrack.face.crop import Image
from torchtrack.face.finder import Face, find_faces, fit_meshes
from torchtrack.face.inference import Mesh

_PORTRAIT = 160
_CHUNK = 256


class Example(NamedTuple):
    """A face, its mesh, the share of each eye and of the mouth that is covered, and its source."""

    image: Image
    mesh: Mesh
    coverage: NDArray[np.floating]
    source: int = 0


def _resized(image: Field, mesh: Mesh, side: int) -> tuple[Field, Mesh]:
    zoom, half = side / len(image), np.array([0.5, 0.5, 0])
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, (side, side), interpolation=method), (mesh + half) * zoom - half


def portraits(files: Sequence[Path]) -> list[tuple[Image, Mesh]]:
    """The largest face of each photograph, cropped."""
    images: list[Any] = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
    regions = [Face.of(meshes[0]).region for meshes in find_faces(images)]
    crops = [each.cut(image, _PORTRAIT) for each, image in zip(regions, images, strict=True)]
    return [(crop, own[0]) for crop, own in zip(crops, find_faces(crops), strict=True)]


def _cover(canvas: Canvas, rng: np.random.Generator) -> None:
    """Draw one cover, on a part or beside it."""
    eye = rng.choice([canvas.left_eye, canvas.right_eye, 0])
    target, inward = (canvas.mouth, -1j) if rng.random() < 0.58 else (eye, 1j)
    if rng.random() < 0.15:
        target -= inward * rng.uniform(0.3, 0.9) * np.exp(1j * rng.normal())
    kind = rng.random()
    if kind < 0.3:
        canvas.hand(target)
    elif kind < 0.42:
        canvas.fist(target)
    elif kind < 0.62:
        canvas.shape(target)
    elif kind < 0.7:
        canvas.cut_off(target + inward * rng.uniform(-0.25, 0.3), inward)
    elif inward == 1j:
        canvas.hair(target) if kind < 0.78 else canvas.glasses(dark=True)
    else:
        canvas.cup(target) if kind < 0.8 else canvas.mask()


def _filmed(image: Field, mesh: Mesh, rng: np.random.Generator) -> Image:
    """The image under another light, and through a poorer camera."""
    side = len(image)
    if rng.random() < 0.3:
        across = np.linspace(-1, 1, side)[:: rng.choice([-1, 1])] + rng.normal(0, 0.15)
        image = image * (1 - rng.uniform(0.3, 0.85) * (0.5 + np.tanh(across * 5) / 2))
    if rng.random() < 0.4:
        image = 255 * (image / 255) ** np.exp(rng.normal(0.1, 0.35)) * rng.uniform(0.3, 1.15)
    if rng.random() < 0.35:
        along, down = np.linalg.norm(mesh[263] - mesh[33]) * rng.uniform(0.005, 0.06, 2)
        image = cv2.GaussianBlur(image, (0, 0), along, sigmaY=down)
    if rng.random() < 0.25:
        return image.round().clip(0, 255).astype(np.uint8)
    image = image + rng.normal(0, rng.exponential(1.2), image.shape)
    quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 100))
    stored = cv2.imencode(".jpg", image.round().clip(0, 255).astype(np.uint8), quality)[1]
    return np.asarray(cv2.imdecode(stored, cv2.IMREAD_GRAYSCALE))


def _staged(
    face: tuple[Image, Mesh], rng: np.random.Generator, textures: Sequence[Image], covered: bool
) -> Example:
    side = len(face[0])
    image, mesh = _resized(*face, max(side, 96))
    canvas = Canvas(image, mesh, rng, textures)
    for draw, chance in (
        (canvas.beard, 0.08),
        (canvas.tongue, 0.04),
        (lambda: canvas.glasses(dark=False), 0.1),
        (lambda: _cover(canvas, rng), covered),
    ):
        if rng.random() < chance:
            draw()
    image, mesh = _resized(canvas.image, mesh, min(side, round(side * rng.uniform(0.55, 1.8))))
    return Example(_filmed(image.clip(0, 255), mesh, rng), mesh, canvas.coverage())


def make_examples(
    faces: Sequence[tuple[Image, Mesh]],
    textures: Sequence[Image],
    rng: np.random.Generator,
    covered: float,
) -> list[Example]:
    """The faces in which the network still sees one, after that share has been given a cover."""
    examples = []
    for start in range(0, len(faces), _CHUNK):
        own = [_staged(f, rng, textures, rng.random() < covered) for f in faces[start:][:_CHUNK]]
        meshes = fit_meshes([each.image for each in own], [each.mesh for each in own])
        examples += [
            each._replace(mesh=mesh, source=source)
            for source, (each, mesh) in enumerate(zip(own, meshes, strict=True), start)
            if mesh is not None
        ]
    return examples
