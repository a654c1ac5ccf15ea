"""`train_parts`: part models from a folder of images with landmarks."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from torchtrack.config import check_count
from torchtrack.errors import InputError
from torchtrack.parts.examples import VIEWS
from torchtrack.parts.marked import find_marks, read_face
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
    pairs = find_marks(folder)
    marked = [(image, marks) for image, marks in pairs.items() if marks is not None]
    if len(marked) > views:  # no more than that would be looked at
        marked = [marked[index] for index in np.linspace(0, len(marked) - 1, views).astype(int)]
    faces, failures = [], []
    for image, marks in marked:
        try:
            faces.append(read_face(image, marks))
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
    if not os.access(output.parent, os.W_OK):
        raise InputError(f"{output}: its folder can't be written to")
    model = fit_classifiers(faces, seed=seed, views=views)
    save_model(output, model)
    return PartTraining(output, model, [image for image in pairs if pairs[image] is None], failures)
