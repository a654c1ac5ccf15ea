"""`train` and `evaluate`."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from torchtrack.config import DEFAULT_RECIPE, PointConfig
from torchtrack.emotion import EmotionClassifier
from torchtrack.emotion.shipped import NEUTRAL
from torchtrack.errors import InputError
from torchtrack.io.datasets import load_dataset
from torchtrack.io.output import STATE_FOLDER, OutputFolder
from torchtrack.svm import check_replaceable
from torchtrack.training.cache import Progress
from torchtrack.training.evaluation import Evaluation, evaluate_model, evaluate_samples
from torchtrack.training.outputs import WRITERS, write_evaluation
from torchtrack.training.recipes import fit_pipeline, to_classifier, tracker_for, tracker_of
from torchtrack.training.rest import fit_rest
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
        recipe: `thesis`, `geometry`, `full` or `appearance`.
        classes: The classes to use. By default all, bar CK+'s contempt.
        tracker: The tracker's settings. The recipe sets `method` and what it reads.
        cache: The folder for tracks. By default `.torchtrack/tracks` beside the model.
        progress: Called with the number of frames just tracked.
    """
    tracker, output = tracker_for(recipe, tracker), Path(output)
    check_replaceable(output)
    data = load_dataset(dataset, classes=classes)
    samples = collect(data, recipe, tracker, _cache_folder(cache, output.parent), progress=progress)
    labels = samples.labels
    pipeline = fit_pipeline(recipe, samples.features, labels, samples.subjects, seed=tracker.seed)
    rest = fit_rest(samples.rest, labels, seed=tracker.seed)
    model = to_classifier(pipeline, recipe, tracker, rest)
    model.save(output)
    notes = [*data.notes, *describe_failures(data, samples)]
    if pipeline["svm"].held_out_ is None:
        notes.append("too few clips to search C and gamma, or to calibrate the probabilities")
    if still := [name for name in rest.still if name != NEUTRAL]:
        notes.append(f"the face hardly moves in {', '.join(still)}, so that counts as rest")
    return Trained(model, output, Counter(sorted(labels.tolist())), samples.failures, notes)


def evaluate(
    dataset: StrPath,
    output: StrPath,
    *,
    recipe: str | None = None,
    model: EmotionClassifier | StrPath | None = None,
    classes: Iterable[str] | None = None,
    tracker: PointConfig | None = None,
    cache: StrPath | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Cross-validate a recipe, and write the metrics, predictions and report to folder `output`.

    With `model`, which is a classifier, its file or `"pretrained"`, score that and fit nothing.
    The other arguments are those of `train`. The default cache is inside `output`.
    """
    if model is not None and recipe is not None:
        raise InputError("give a recipe or a model, not both")
    name, recipe = str(model), DEFAULT_RECIPE if recipe is None else recipe
    if isinstance(model, str | os.PathLike):
        shipped = model == "pretrained"
        model = EmotionClassifier.pretrained() if shipped else EmotionClassifier.load(model)
    tracker = tracker_for(recipe, tracker) if model is None else tracker_of(model, tracker)
    folder, data = OutputFolder(output, command="evaluate"), load_dataset(dataset, classes=classes)
    tracks = _cache_folder(cache, folder.root)
    with folder.reserve(WRITERS):
        if model is None:
            samples = collect(data, recipe, tracker, tracks, progress=progress)
            evaluation = evaluate_samples(data, samples, recipe, tracker)
        else:
            evaluation = evaluate_model(data, model, name, tracker, tracks, progress=progress)
        write_evaluation(folder, evaluation)
    return evaluation
