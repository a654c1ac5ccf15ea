"""Cross-validation, and what it measures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import Pipeline

from torchtrack.errors import InputError
from torchtrack.training.folds import split
from torchtrack.training.recipes import fit_pipeline

FOLDS = 10


@dataclass(frozen=True, eq=False)
class Validation:
    """Each of N samples' prediction, by a pipeline that never saw it.

    Attributes:
        classes: The K classes, sorted.
        labels: (N,) the true classes.
        probabilities: (N, K).
        folds: (N,) the fold that each was tested in.
        pipelines: Each fold's fitted pipeline; none if a finished model was tested.
        by_subject: Whether no subject was on both sides of a fold.
        notes: Why there are fewer folds than usual, if there are.
    """

    classes: NDArray[np.str_]
    labels: NDArray[np.str_]
    probabilities: NDArray[np.float64]
    folds: NDArray[np.int64]
    pipelines: list[Pipeline]
    by_subject: bool
    notes: list[str]

    @property
    def predicted(self) -> NDArray[np.str_]:
        return self.classes[self.probabilities.argmax(1)]

    def metrics(self) -> dict[str, Any]:
        """The scores, as shares of 1. The confusion matrix has a row for each true class."""
        confusion = confusion_matrix(self.labels, self.predicted, labels=self.classes)
        return {
            **score(confusion, self.classes.tolist()),
            "protocol": {
                "folds": len(self.pipelines),
                "split": ("subject" if self.by_subject else "clip") if self.pipelines else None,
            },
        }


def score(confusion: NDArray[np.integer], classes: list[str]) -> dict[str, Any]:
    """The metrics of a confusion matrix, with Wilson's 95% interval for the accuracy."""
    right, count = int(confusion.trace()), int(confusion.sum())
    rows = zip(classes, confusion.diagonal().tolist(), confusion.sum(1).tolist(), strict=True)
    recall = {name: found / total for name, found, total in rows if total}
    return {
        "n": count,
        "accuracy": right / count,
        "accuracy_interval": list(
            map(float, binomtest(right, count).proportion_ci(method="wilson"))
        ),
        "mean_recall": float(np.mean(list(recall.values()))),
        "recall": recall,
        "classes": classes,
        "confusion": confusion.tolist(),
    }


def cross_validate(
    recipe: str, features: NDArray, labels: NDArray, subjects: NDArray | None, *, seed: int = 0
) -> Validation:
    """Select, scale, search and fit inside each of up to ten stratified folds."""
    unit, groups = ("clip", np.arange(len(labels))) if subjects is None else ("subject", subjects)
    if len(set(groups)) < 2:
        raise InputError("all clips are of one subject, so none is left to test on")
    classes = np.unique(labels)
    spread = {name: len(set(groups[labels == name])) for name in classes.tolist()}
    rarest = min(spread, key=spread.__getitem__)
    folds = split(labels, subjects, int(np.clip(spread[rarest], 2, FOLDS)), seed)
    if not folds or any(len(set(labels[train])) < 2 for train, _ in folds):
        raise InputError(
            f"too few clips to cross-validate: {rarest} has {spread[rarest]} {unit}(s), and a fold "
            "would have a single class to learn from"
        )
    notes = [
        f"{name} has only one {unit}, so it is never both learnt and tested"
        for name, count in spread.items()
        if count == 1
    ]
    if len(folds) < FOLDS:
        everyone = subjects is not None and spread[rarest] == len(set(subjects))
        whose = "the data set" if everyone else rarest
        notes.append(
            f"{len(folds)} folds instead of {FOLDS}: {whose} has only {spread[rarest]} {unit}(s)"
        )
    probabilities, tested_in = np.zeros((len(labels), len(classes))), np.zeros(len(labels), int)
    pipelines = []
    for index, (train, test) in enumerate(folds):
        known = None if subjects is None else subjects[train]
        pipelines.append(
            pipeline := fit_pipeline(recipe, features[train], labels[train], known, seed=seed)
        )
        columns = classes.searchsorted(pipeline.classes_)
        probabilities[np.ix_(test, columns)] = pipeline.predict_proba(features[test])
        tested_in[test] = index
    return Validation(
        classes, labels, probabilities, tested_in, pipelines, subjects is not None, notes
    )
