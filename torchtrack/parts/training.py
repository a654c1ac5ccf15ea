"""`train_parts`: part models from a folder of images with landmarks."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from torchtrack.config import check_count
from torchtrack.errors import InputError
from torchtrack.io.frames import open_clip
from torchtrack.io.listing import is_image, list_folder
from torchtrack.io.manifest import fold_name
from torchtrack.io.pointfiles import COORDINATE_COLUMNS, POINT_SUFFIXES, read_points
from torchtrack.io.tables import read_table
from torchtrack.landmarks import INDEX
from torchtrack.parts.examples import VIEWS, Face
from torchtrack.streaming.checks import check_points
from torchtrack.svm import ModelFile, check_replaceable, save_model

_FEWEST_IMAGES = 5


@dataclass(frozen=True)
class PartTraining:
    """What `train_parts` did.

    Attributes:
        path: The model's file.
        model: What it holds.
        unmarked: The images that were left out for having no landmarks.
        failures: Why others were left out, a line for each.
    """

    path: Path
    model: ModelFile
    unmarked: list[Path]
    failures: list[str]

    def summary(self) -> list[str]:
        """Lines for a person to read."""
        facts = self.model.metadata
        areas = ", ".join(f"{kind} {fit['auc']:.3f}" for kind, fit in facts["fits"].items())
        lines = [f"Left out {failure}" for failure in self.failures]
        if self.unmarked:
            lines.append(
                f"Left out {len(self.unmarked)} without landmarks, such as {self.unmarked[0]}"
            )
        return [
            *lines,
            f"Fitted on {facts['images'] - facts['held_out']} images, and calibrated on "
            f"{facts['held_out']} others.",
            f"Area under the ROC curve on those, against hard misses: {areas}",
            f"Saved {self.path}. Use it with: torchtrack parts INPUT --model FILE",
        ]


def _files(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() not in visited:
        visited.add(folder.resolve())
        files, folders = list_folder(folder)
        yield from files
        for each in folders:
            yield from _files(each, visited)


def _stem(path: Path) -> str:
    return fold_name(path.stem).removesuffix("_landmarks")


def _pair(files: list[Path]) -> dict[Path, Path | None]:
    """Each image's landmarks: the file of its name, or a table with a row of its name.

    Files in different folders belong together if no other image has that name, or else if the
    image's folder is the one most like the file's.
    """
    images: dict[str, list[Path]] = {}
    for path in filter(is_image, files):
        images.setdefault(_stem(path), []).append(path)
    pairs: dict[Path, Path | None] = dict.fromkeys(filter(is_image, files))

    def claim(source: Path, stem: str, hint: Path) -> None:
        def likeness(image: Path) -> tuple[bool, int]:
            words = (
                set(" ".join(path.parts).replace("_", " ").split()) for path in (image.parent, hint)
            )
            return image.parent == hint, len(set.intersection(*words))

        candidates = sorted(images.get(stem, []), key=likeness, reverse=True)
        if len(candidates) > 1 and likeness(candidates[0]) == likeness(candidates[1]):
            raise InputError(f"{source}: could mark either {candidates[0]} or {candidates[1]}")
        if candidates and pairs[candidates[0]] is None:
            pairs[candidates[0]] = source

    sources = [path for path in files if path.suffix.lower() in POINT_SUFFIXES]
    for source in sorted(sources, key=lambda path: POINT_SUFFIXES.index(path.suffix.lower())):
        if _stem(source) in images:
            claim(source, _stem(source), source.parent)
        elif fold_name(Path(source.stem).stem) in images and is_image(Path(source.stem)):
            claim(source, _stem(Path(source.stem)), source.parent)
        elif table := read_table(source, ["image", COORDINATE_COLUMNS[0]]):
            for _, cells in table.rows:
                named = Path(cells["image"])
                hint = (
                    source.parent / named.parent if named.parent.parts else source.with_suffix("")
                )
                claim(source, _stem(named), hint)
    return pairs


def _read_face(image: Path, landmarks: Path) -> Face:
    with open_clip(image) as reader:
        frames, _ = reader.read(1)
    if not len(frames):
        raise InputError(f"{image}: damaged, or not an image")
    points = read_points(landmarks, clip=image)
    try:
        face = Face.of(frames[0], check_points(points, frames[0].shape[:2]))
    except InputError as error:
        raise InputError(f"{landmarks}: {error}") from error
    if not face.points[INDEX["lip_top"], 1] > face.points[INDEX["eye_outer_left"], 1]:
        raise InputError(f"{landmarks}: left and right are swapped; they must be the image's")
    return face


def train_parts(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    seed: int = 0,
    views: int = VIEWS,
) -> PartTraining:
    """Fit an SVM for each kind of part, and save them for `PartTracker(model=output)`.

    Args:
        folder: A tree of images, each with a `.pts`, `.asf`, `.txt` or `.csv` file of its name, or
            with a row in a table that has an `image` column. The last fifth of them, in order of
            their names, calibrate the probabilities.
        output: The model's file. Only another torchtrack model is replaced.
        seed: Fixes the altered views of the faces, and the boxes drawn in them.
        views: How many such views to learn from. The time grows with this, not with the folder.
    """
    from torchtrack.parts.fitting import fit_classifiers  # scikit-learn is slow to import

    folder, output = Path(folder), Path(output)
    check_count("seed", seed, 0, 2**32 - 1)
    check_count("views", views, 60, 20_000)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of images with landmarks")
    check_replaceable(output)
    pairs = _pair(list(_files(folder, set())))
    marked = [(image, marks) for image, marks in pairs.items() if marks is not None]
    if len(marked) > views:  # no more than that would be looked at
        marked = [marked[index] for index in np.linspace(0, len(marked) - 1, views).astype(int)]
    faces, failures = [], []
    for image, marks in marked:
        try:
            faces.append(_read_face(image, marks))
        except InputError as error:
            failures.append(str(error))
    if len(faces) < _FEWEST_IMAGES:
        cause = (
            failures[0] if failures else "each needs a .pts, .asf, .txt or .csv file of its name"
        )
        raise InputError(
            f"{folder}: expected at least {_FEWEST_IMAGES} images with landmarks; "
            f"got {len(faces)} of {len(pairs)} ({cause})"
        )
    output.parent.mkdir(parents=True, exist_ok=True)
    model = fit_classifiers(faces, seed=seed, views=views)
    save_model(output, model)
    return PartTraining(output, model, [image for image in pairs if pairs[image] is None], failures)
