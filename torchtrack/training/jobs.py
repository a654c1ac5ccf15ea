"""`train` and `evaluate`."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from torchtrack.config import DEFAULT_RECIPE, PointConfig
from torchtrack.emotion import EmotionClassifier
from torchtrack.io.datasets import load_dataset
from torchtrack.io.output import STATE_FOLDER, OutputFolder
from torchtrack.svm import check_replaceable
from torchtrack.training.cache import Progress
from torchtrack.training.evaluation import Evaluation, evaluate_samples
from torchtrack.training.outputs import WRITERS, write_evaluation
from torchtrack.training.recipes import fit_pipeline, to_classifier, tracker_for
from torchtrack.training.samples import Failure, collect, describe_failures

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Trained:
    """What `train` made: the model, its file, each class's clips, and those left out."""

    model: EmotionClassifier
    path: Path
    counts: dict[str, int]
    failures: list[Failure]
    notes: list[str]

    def summary(self) -> list[str]:
        """A few lines for the user."""
        counts = ", ".join(f"{name} {count}" for name, count in self.counts.items())
        return [f"{self.path}: recipe {self.model.recipe}, fitted on {counts}", *self.notes]


def _cache_folder(cache: StrPath | None, beside: Path) -> Path:
    return beside / STATE_FOLDER / "tracks" if cache is None else Path(cache)


def train(
    dataset: StrPath,
    output: StrPath,
    *,
    recipe: str = DEFAULT_RECIPE,
    classes: Iterable[str] | None = None,
    tracker: PointConfig | None = None,
    cache: StrPath | None = None,
    progress: Progress | None = None,
) -> Trained:
    """Fit a model on all of a data set's usable clips, and save it.

    Args:
        dataset: A CK+ root, a folder per class, or a manifest.
        output: The model file. Only another torchtrack model is replaced.
        recipe: `thesis`, `geometry` or `full`.
        classes: The classes to use. By default all, bar CK+'s contempt.
        tracker: The tracker's settings. The recipe sets `method` and `descriptors`.
        cache: The folder for tracks. By default `.torchtrack/tracks` beside the model.
        progress: Called with the number of frames just tracked.
    """
    tracker, output = tracker_for(recipe, tracker), Path(output)
    check_replaceable(output)
    data = load_dataset(dataset, classes=classes)
    samples = collect(data, recipe, tracker, _cache_folder(cache, output.parent), progress=progress)
    labels = samples.labels
    pipeline = fit_pipeline(recipe, samples.features, labels, samples.subjects, seed=tracker.seed)
    model = to_classifier(pipeline, recipe, tracker)
    model.save(output)
    notes = [*data.notes, *describe_failures(data, samples)]
    if pipeline["svm"].held_out_ is None:
        notes.append("too few clips to search C and gamma, or to calibrate the probabilities")
    return Trained(model, output, Counter(sorted(labels.tolist())), samples.failures, notes)


def evaluate(
    dataset: StrPath,
    output: StrPath,
    *,
    recipe: str = DEFAULT_RECIPE,
    classes: Iterable[str] | None = None,
    tracker: PointConfig | None = None,
    cache: StrPath | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Cross-validate a recipe, and write the metrics, predictions and report to folder `output`.

    The other arguments are those of `train`. The default cache is inside `output`.
    """
    tracker, folder = tracker_for(recipe, tracker), OutputFolder(output, command="evaluate")
    data = load_dataset(dataset, classes=classes)
    with folder.reserve(WRITERS):
        samples = collect(
            data, recipe, tracker, _cache_folder(cache, folder.root), progress=progress
        )
        evaluation = evaluate_samples(data, samples, recipe, tracker)
        write_evaluation(folder, evaluation)
    return evaluation
