"""Scores of a clip's tracks: against the truth where there is one, and against themselves."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from torchtrack import EmotionClassifier, Tracks
from torchtrack.io.clip import Clip
from torchtrack.io.pointfiles import read_marks
from torchtrack.io.tables import column_key
from torchtrack.landmarks import eye_distance, widen

from .job import Row

# A point that is this far off, in percent of the outer-eye distance, is lost.
LOST = 10


def truth_file(clip: Clip) -> Path | None:
    """The table beside the clip that its `truth` column names."""
    name = {column_key(name): cell for name, cell in clip.columns.items()}.get("truth")
    return clip.path.parent / name.replace("\\", "/") if name else None


def distances(tracks: Tracks, points: np.ndarray) -> np.ndarray:
    """How far (T, 18) the tracks are from `points`, in percent of the outer-eye distance."""
    own, other = tracks.square_points(), widen(points, tracks.pixel_aspect.numpy())
    scale = eye_distance(other)
    scale = np.where(np.isfinite(scale), scale, eye_distance(own))
    return 100 * np.linalg.norm(own - other, axis=-1) / scale[:, None]


def score_truth(clip: Clip, tracks: Tracks) -> dict[str, float]:
    """Errors where a point is both marked and tracked. `tracks` begin at the file's first frame."""
    if (path := truth_file(clip)) is None:
        return {}
    truth = np.full(tracks.points.shape, np.nan)
    for frame, points in read_marks(path).items():
        if frame < len(truth):
            truth[frame] = points
    kept = np.isin(tracks.timestamps, tracks.between(clip.start_s, clip.end_s).timestamps)
    errors = distances(tracks, truth)[kept]
    if not (errors := errors[np.isfinite(errors).any(1)]).size:
        return {}
    return {
        "error": float(np.nanmean(errors)),
        "last_frame_error": float(np.nanmean(errors[-1])),
        "lost_points": float(np.mean(errors[np.isfinite(errors)] > LOST)),
    }


def score_clip(clip: Clip, tracks: Tracks) -> dict[str, float]:
    """Whatever can be measured on this clip."""
    scores = score_truth(clip, tracks)
    if tracks.info.miss is not None:
        scores["anchor_miss"] = tracks.info.miss
    if not len(tracks := tracks.between(clip.start_s, clip.end_s)):
        return scores
    scores["tracked"] = float(tracks.success.double().mean())
    model = EmotionClassifier.pretrained()
    if clip.label in model.classes:
        scores["accuracy"] = float(model.read(tracks).emotion == clip.label)
    return scores


def score_seeds(one: Tracks, other: Tracks) -> dict[str, float]:
    """The mean distance between the points that two seeds give."""
    apart = distances(one, other.points.numpy())
    return {"seed_spread": float(np.nanmean(apart))} if np.isfinite(apart).any() else {}


def average(scores: Iterable[dict[str, float]]) -> Row:
    """Each score's mean over the clips that have it."""
    columns: dict[str, list[float]] = {}
    for each in scores:
        for name, value in each.items():
            columns.setdefault(name, []).append(value)
    return {name: float(np.mean(values)) for name, values in columns.items()}
