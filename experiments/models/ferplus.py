"""FER+: grey 48x48 photographs of faces, with ten taggers' votes on each.

The folder holds `fer2013new.csv` and the images that it names: in `images.zip`, or anywhere below
the folder, as FER+'s own `generate_training_data.py` writes them.
"""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from torchtrack.face.crop import Image, Region
from torchtrack.face.finder import NetworkFinder
from torchtrack.io.picture import Picture
from torchtrack.synthetic import EMOTIONS
from torchtrack.tasks import Task, gather, run

CLASSES = (*EMOTIONS, "neutral")
# The votes that a photograph's class needs. The rare classes are fitted on less certain ones too.
AGREED, AGREED_IF_RARE, RARE = 5, 4, ("disgust", "fear")
_ZOOM, _PADDING = 4, 48
# Where the landmark network would frame the mean face, once it is enlarged.
_FRAMING = Region(143 + 151j, 264)
_CHUNK = 256


class Photographs(NamedTuple):
    """N images (N, 48, 48), and their votes (N, 7) for each of `CLASSES`."""

    images: NDArray[np.uint8]
    votes: NDArray[np.int64]


class MeshedPhotographs(NamedTuple):
    """Photographs, and the landmark network's mesh (N, 468, 3) in each."""

    images: NDArray[np.uint8]
    votes: NDArray[np.int64]
    meshes: NDArray[np.float32]


def read_photographs(folder: Path, usage: str, *, rare: int = AGREED) -> Photographs:
    """The photographs of `Training` or `PublicTest` on whose class enough taggers agree."""
    table = pd.read_csv(folder / "fer2013new.csv").dropna(subset="Image name")
    needed = np.where(np.isin(CLASSES, RARE), rare, AGREED)
    votes = table[list(CLASSES)].to_numpy()
    kept = (table["Usage"] == usage) & (votes.max(1) >= needed[votes.argmax(1)])
    return Photographs(read_images(folder, table["Image name"][kept]), votes[kept])


def read_images(folder: Path, names: Iterable[str]) -> NDArray[np.uint8]:
    """The images (N, 48, 48) that have these names in the table."""
    archive = folder / "images.zip"
    files = zipfile.Path(archive).iterdir() if archive.exists() else folder.rglob("fer*.png")
    by_stem = {file.stem: file for file in files}
    contents = (by_stem[Path(name).stem].read_bytes() for name in names)
    images = [
        cv2.imdecode(np.frombuffer(each, np.uint8), cv2.IMREAD_GRAYSCALE) for each in contents
    ]
    return np.array(images)


def enlarge(image: Image) -> Image:
    """A photograph at four times its size, on a grey ground."""
    large = cv2.resize(image, None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_CUBIC)
    return np.pad(large, _PADDING, constant_values=128)


def _mesh(finder: NetworkFinder, image: Image) -> Task[NDArray[np.floating] | None]:
    """The mesh in a photograph's own pixels. Most are cropped so alike as to need no search."""
    picture = Picture(enlarge(image))
    face = yield from finder.look(picture, _FRAMING)
    faces = [face] if face else (yield from finder.search(picture))
    corner = _PADDING + (_ZOOM - 1) / 2
    return (faces[0].mesh - np.array([corner, corner, 0])) / _ZOOM if faces else None


def training_faces(folder: Path, cache: Path | None = None) -> MeshedPhotographs:
    """Those of `Training` in which the network sees a face. That takes minutes, hence `cache`."""
    if cache and cache.exists():
        with np.load(cache) as stored:
            return MeshedPhotographs(**stored)
    images, votes = read_photographs(folder, "Training", rare=AGREED_IF_RARE)
    finder = NetworkFinder(torch.device("cpu"))
    meshes: dict[int, NDArray[np.floating]] = {}
    for start in range(0, len(images), _CHUNK):
        own = run(gather(_mesh(finder, image) for image in images[start : start + _CHUNK]))
        meshes |= {at: mesh for at, mesh in enumerate(own, start) if mesh is not None}
    found = list(meshes)
    faces = MeshedPhotographs(images[found], votes[found], np.array([*meshes.values()], np.float32))
    if cache:
        with cache.open("wb") as file:
            np.savez(file, **faces._asdict())
    return faces
