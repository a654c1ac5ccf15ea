"""A recipe's cross-validated result on a data set, or a finished model's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from torchtrack import __version__
from torchtrack.config import PointConfig
from torchtrack.emotion import EmotionClassifier
from torchtrack.errors import InputError
from torchtrack.io.datasets import Dataset
from torchtrack.synthetic import EMOTIONS
from torchtrack.tracks import Tracks
from torchtrack.training.cache import Progress
from torchtrack.training.recipes import to_classifier
from torchtrack.training.rest import fit_rest
from torchtrack.training.samples import (
    Failure,
    Samples,
    describe_failures,
    examine,
    explain_shortage,
)
from torchtrack.training.validation import Validation, cross_validate, score

# Table 4.1 of Jirajaras (2014): rows are the true classes, in the order of `EMOTIONS`.
THESIS_CONFUSION = np.array(
    [
        [17, 6, 0, 9, 3, 1],
        [6, 43, 2, 5, 1, 0],
        [3, 2, 7, 3, 5, 3],
        [5, 7, 0, 49, 2, 1],
        [1, 1, 2, 3, 10, 5],
        [1, 1, 0, 0, 2, 71],
    ]
)
THESIS_CAVEAT = (
    "the thesis kept only the 277 of CK+'s 309 sequences whose first-frame points were right, "
    "and does not say that its folds were split by subject"
)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` found.

    Attributes:
        metrics: The content of `metrics.json`.
        recipe: The recipe, with the settings of its `tracker`.
        samples: The clips and their features.
        validation: Each clip's prediction.
        model: The finished model that was tested, if nothing was fitted.
    """

    metrics: dict[str, Any]
    recipe: str
    tracker: PointConfig
    samples: Samples
    validation: Validation
    model: EmotionClassifier | None = None

    def models(self) -> list[EmotionClassifier]:
        """The model that each fold was tested with. Rest, which no score depends on, is shared."""
        if self.model is not None:
            return [self.model]
        rest = fit_rest(self.samples.rest, self.samples.labels, seed=self.tracker.seed)
        pipelines = self.validation.pipelines
        return [to_classifier(each, self.recipe, self.tracker, rest) for each in pipelines]

    @property
    def failures(self) -> list[Failure]:
        """The clips that were left out."""
        return self.samples.failures

    def results(self) -> dict[str, dict[str, Any]]:
        """This result's metrics, then those to compare it with, by title."""
        results = {}
        for metrics in (self.metrics, self.metrics.get("plain_folds")):
            if metrics:
                protocol = metrics["protocol"]
                folds = f"{self.recipe}, {protocol['folds']} folds by {protocol['split']}"
                results[f"model {protocol['model']}" if self.model else folds] = metrics
        if "table_4_1" in self.metrics:
            results["Table 4.1 of the thesis"] = self.metrics["table_4_1"]
        return results

    def summary(self) -> list[str]:
        """A few lines for the user."""
        lines = [f"{title}: {describe(metrics)}" for title, metrics in self.results().items()]
        width = max(map(len, self.metrics["classes"]))
        if len(self.metrics["recall"]) < len(self.metrics["classes"]):
            lines.append(f"  columns: {', '.join(self.metrics['classes'])}")
        for name, row in zip(self.metrics["classes"], self.metrics["confusion"], strict=True):
            counts = "".join(f"{count:5}" for count in row)
            if (recall := self.metrics["recall"].get(name)) is not None:
                lines.append(f"  {name:{width}}{counts}   recall {recall:.0%}")
        return lines + self.metrics["notes"]


def describe(metrics: dict[str, Any]) -> str:
    low, high = metrics["accuracy_interval"]
    return (
        f"accuracy {metrics['accuracy']:.1%} of {metrics['n']} clips "
        f"(95% interval {low:.1%} to {high:.1%}), mean recall {metrics['mean_recall']:.1%}"
    )


def _metrics(
    dataset: Dataset, samples: Samples, validation: Validation, recipe: str, tracker: PointConfig
) -> dict[str, Any]:
    metrics = validation.metrics()
    metrics["protocol"] |= {
        "recipe": recipe,
        "dataset": dataset.kind,
        "subjects": None if samples.subjects is None else len(set(samples.subjects)),
        "seed": tracker.seed,
        "tracker": tracker.result_settings(),
        "torchtrack": __version__,
    }
    notes = [*dataset.notes, *describe_failures(dataset, samples), *validation.notes]
    if dataset.kind == "ck+":
        metrics["table_4_1"] = score(THESIS_CONFUSION, list(EMOTIONS))
        notes.append(THESIS_CAVEAT)
    return metrics | {"left_out": len(samples.failures), "notes": notes}


def evaluate_samples(
    dataset: Dataset, samples: Samples, recipe: str, tracker: PointConfig
) -> Evaluation:
    """Cross-validate by subject where subjects are known. The tracker's seed shuffles the folds."""
    features, labels, subjects = samples.features, samples.labels, samples.subjects
    validation = cross_validate(recipe, features, labels, subjects, seed=tracker.seed)
    metrics = _metrics(dataset, samples, validation, recipe, tracker)
    if subjects is None:
        metrics["notes"].append(
            "subjects are unknown, so one person may be on both sides of a fold"
        )
    elif recipe == "thesis":
        plain = cross_validate(recipe, features, labels, None, seed=tracker.seed)
        metrics["plain_folds"] = plain.metrics()
    return Evaluation(metrics, recipe, tracker, samples, validation)


def evaluate_model(
    dataset: Dataset,
    model: EmotionClassifier,
    name: str,
    tracker: PointConfig,
    cache: Path,
    *,
    progress: Progress | None = None,
) -> Evaluation:
    """Score a finished model, which the results call `name`, on every clip."""
    if unknown := sorted(set(dataset.classes) - set(model.classes)):
        raise InputError(
            f"the model has no class {', '.join(unknown)}; "
            f"choose among {', '.join(model.classes)} with --classes"
        )
    classes = np.sort(model.classes)

    def look(tracks: Tracks, baseline: Tracks | None) -> list[float]:
        reading = model.read(tracks, baseline=baseline)
        if reading.emotion is None:
            raise InputError(reading.message)
        return [reading.probabilities[each] for each in classes]

    rows, probabilities, failures = examine(dataset, tracker, cache, look, progress)
    if not rows:
        raise explain_shortage("nothing is left to score", dataset, failures)
    samples, folds = Samples(rows, np.array(probabilities), failures), np.zeros(len(rows), int)
    validation = Validation(classes, samples.labels, np.array(probabilities), folds, [], False, [])
    metrics = _metrics(dataset, samples, validation, model.recipe, tracker)
    metrics["protocol"]["model"] = name
    return Evaluation(metrics, model.recipe, tracker, samples, validation, model)
