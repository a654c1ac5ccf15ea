"""The files that `evaluate` writes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from torchtrack.analysis.results import Result
from torchtrack.io.clip import Clip
from torchtrack.io.output import OutputFolder
from torchtrack.io.tables import write_rows, write_table
from torchtrack.training.evaluation import Evaluation, describe
from torchtrack.viz.report import Card, Grid, write_report
from torchtrack.viz.stills import make_stills

_PREDICTION_COLUMNS = ("input", "status", "message", "subject", "label", "fold", "predicted")


def _write_metrics(path: Path, evaluation: Evaluation) -> None:
    path.write_text(json.dumps(evaluation.metrics, indent=2) + "\n")


def _row(clip: Clip, status: str, message: str | None) -> dict[str, object]:
    cells = clip.path, status, message, clip.subject, clip.label
    return dict(zip(_PREDICTION_COLUMNS, cells, strict=False))


def _write_predictions(path: Path, evaluation: Evaluation) -> None:
    validation = evaluation.validation
    names = [f"p_{name}" for name in validation.classes]
    rows = [
        _row(sample.clip, sample.status, sample.damage)
        | {"fold": fold, "predicted": predicted, **dict(zip(names, probabilities, strict=True))}
        for sample, fold, predicted, probabilities in zip(
            evaluation.samples.rows,
            validation.folds,
            validation.predicted,
            validation.probabilities,
            strict=True,
        )
    ] + [_row(*failure) for failure in evaluation.failures]
    write_rows(path, [*_PREDICTION_COLUMNS, *names], rows)


def _write_confusion(path: Path, evaluation: Evaluation) -> None:
    classes, confusion = evaluation.metrics["classes"], evaluation.metrics["confusion"]
    rows = [
        ["true \\ predicted", *classes],
        *zip(classes, *zip(*confusion, strict=True), strict=True),
    ]
    write_table(path, rows)


def _draw_confusion(path: Path, evaluation: Evaluation) -> None:
    from matplotlib.figure import Figure

    results = evaluation.results()
    side = min(2.4 + 0.4 * len(evaluation.metrics["classes"]), 20)
    figure = Figure((side * len(results), side), layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (title, metrics) in zip(panels, results.items(), strict=True):
        counts, classes = np.array(metrics["confusion"]), metrics["classes"]
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
        places = range(len(classes))
        axes.set_xticks(places, classes, rotation=40, ha="right", parse_math=False)
        axes.set_yticks(places, classes, parse_math=False)
        axes.set(xlabel="predicted", ylabel="true")
        axes.set_title(f"{title}\n{metrics['accuracy']:.1%} of {metrics['n']} clips", fontsize=10)
    figure.savefig(path, dpi=120)


def _cards(evaluation: Evaluation) -> Iterator[Card]:
    """Each clip as the model of its own fold reads it."""
    for clip, status, message in evaluation.failures:
        yield Card(name=clip.name, status=status, message=message, label=clip.label)
    validation, models = evaluation.validation, evaluation.models()
    for index, sample in enumerate(evaluation.samples.rows):
        tracks, baseline = sample.load()
        reading = models[validation.folds[index]].read(tracks, baseline=baseline)
        result = Result(input="", status="ok", message="", tracks=tracks, reading=reading)
        yield Card(
            name=sample.clip.name,
            status=sample.status,
            message="; ".join(filter(None, (sample.damage, reading.message))),
            frames=len(tracks),
            emotion=str(validation.predicted[index]),
            probability=float(validation.probabilities[index].max()),
            label=sample.clip.label,
            manifest=sample.clip.columns,
            stills=make_stills(sample.clip.path, result.key_frames(), fps=evaluation.tracker.fps),
            chart=result.chart().pack(),
        )


def _write_page(path: Path, evaluation: Evaluation) -> None:
    results = evaluation.results()
    write_report(
        path,
        _cards(evaluation),
        title="torchtrack evaluation",
        facts={title: describe(metrics) for title, metrics in results.items()},
        notes=evaluation.metrics["notes"],
        tables=[_grid(title, metrics) for title, metrics in results.items()],
    )


def _grid(title: str, metrics: dict[str, Any]) -> Grid:
    rows = dict(zip(metrics["classes"], metrics["confusion"], strict=True))
    return Grid(f"{title} (rows are true classes)", metrics["classes"], rows, shaded=True)


# `metrics.json` comes last, so that a folder that has it has the rest.
WRITERS = {
    "predictions.csv": _write_predictions,
    "confusion.csv": _write_confusion,
    "confusion.png": _draw_confusion,
    "report.html": _write_page,
    "metrics.json": _write_metrics,
}


def write_evaluation(folder: OutputFolder, evaluation: Evaluation) -> None:
    """Replace an earlier evaluation's files, so that old and new never stand side by side."""
    for name in reversed(WRITERS):
        folder.remove(name)
    for name, write in WRITERS.items():
        with folder.write(name) as partial:
            write(partial, evaluation)
