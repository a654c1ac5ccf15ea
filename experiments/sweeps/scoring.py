"""Tracks against the truth that a data set has."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from torchtrack import EmotionClassifier, InputError, Tracks
from torchtrack.io.clip import Clip
from torchtrack.io.pointfiles import COORDINATE_COLUMNS
from torchtrack.io.tables import parse_number, read_table
from torchtrack.landmarks import NUM_POINTS, eye_distance

from .job import Row

# A point that is this far off, in percent of the outer-eye distance, is lost.
LOST = 10


def read_truth(clip: Clip) -> np.ndarray | None:
    """The true points (T, 18, 2), from the CSV beside the clip that its `truth` column names."""
    if not clip.columns.get("truth"):
        return None
    path = clip.path.parent / Path(clip.columns["truth"])
    table = read_table(path, COORDINATE_COLUMNS)
    if table is None:
        raise InputError(f"{path}: expected the columns <point>_x and <point>_y of the 18 points")
    values = [[parse_number(cells[name]) for name in COORDINATE_COLUMNS] for _, cells in table.rows]
    return np.array(values, float).reshape(-1, NUM_POINTS, 2)


def score_clip(clip: Clip, tracks: Tracks) -> dict[str, float]:
    """What can be measured on this clip. Errors are over the frames that were tracked."""
    scores = {"tracked": float(tracks.success.double().mean())}
    if (truth := read_truth(clip)) is not None:
        if len(truth) < len(tracks):
            raise InputError(f"{clip.path}: has {len(tracks)} frames, but its truth {len(truth)}")
        truth = truth[: len(tracks)]
        errors = np.linalg.norm(tracks.points.numpy() - truth, axis=-1)
        errors = 100 * errors / eye_distance(truth)[:, None]
        if (errors := errors[np.isfinite(errors).any(1)]).size:
            scores["error"] = float(np.nanmean(errors))
            scores["last_frame_error"] = float(np.nanmean(errors[-1]))
            scores["lost_points"] = float(np.mean(errors[np.isfinite(errors)] > LOST))
    model = EmotionClassifier.pretrained()
    if clip.label in model.classes:
        scores["accuracy"] = float(model.read(tracks).emotion == clip.label)
    return scores


def average(scores: Iterable[dict[str, float]]) -> Row:
    """Each score's mean over the clips that have it."""
    columns: dict[str, list[float]] = {}
    for each in scores:
        for name, value in each.items():
            columns.setdefault(name, []).append(value)
    return {name: float(np.mean(values)) for name, values in columns.items()}
