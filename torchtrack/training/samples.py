"""From a data set's clips to rows of features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from torchtrack.config import PointConfig
from torchtrack.emotion.shots import features_at, peak_shot
from torchtrack.errors import InputError
from torchtrack.io.clip import Clip
from torchtrack.io.datasets import Dataset
from torchtrack.tracks import Tracks
from torchtrack.training.cache import Progress, load_tracks, track_clips
from torchtrack.training.rest import RestExamples, rest_examples

T = TypeVar("T")


class Failure(NamedTuple):
    """A clip that was left out, with its status as in `torchtrack run`."""

    clip: Clip
    status: str
    message: str


class Sample(NamedTuple):
    """A usable clip, the cache files of its tracks and its baseline's, and how it is cut off."""

    clip: Clip
    file: Path
    baseline_file: Path | None
    damage: str | None = None

    @property
    def status(self) -> str:
        return "truncated" if self.damage else "ok"

    def load(self) -> tuple[Tracks, Tracks | None]:
        """Its tracks and its baseline's."""
        baseline = load_tracks(self.baseline_file) if self.baseline_file else None
        return load_tracks(self.file), baseline


@dataclass(frozen=True, eq=False)
class Samples:
    """A data set's N usable clips, and those that were left out.

    Attributes:
        features: (N, D) each clip's features; for a finished model, its probabilities.
        rest: Each clip's examples of rest and movement, if a model is to be fitted.
    """

    rows: list[Sample]
    features: NDArray[np.floating]
    failures: list[Failure]
    rest: Sequence[RestExamples] = ()

    @property
    def labels(self) -> NDArray[np.str_]:
        return np.array([row.clip.label for row in self.rows])

    @property
    def subjects(self) -> NDArray[np.str_] | None:
        subjects = [row.clip.subject for row in self.rows]
        return None if None in subjects else np.array(subjects)


def _baseline_of(clip: Clip) -> Clip | None:
    """Its own; or for a stretch of a recording, the whole of that."""
    if clip.baseline:
        return Clip(clip.baseline)
    if clip.start_s is None and clip.end_s is None:
        return None
    return Clip(clip.path, points=clip.points, face_index=clip.face_index)


def examine(
    dataset: Dataset,
    tracker: PointConfig,
    cache: Path,
    look: Callable[[Tracks, Tracks | None], T],
    progress: Progress | None,
) -> tuple[list[Sample], list[T], list[Failure]]:
    """Track the clips, or find them in the cache, and keep only what `look` takes from each.

    It is given a clip's tracks and its baseline's, and raises `InputError` to leave the clip out.
    """
    baselines = list(dict.fromkeys(filter(None, map(_baseline_of, dataset.clips))))
    files = track_clips([*dataset.clips, *baselines], tracker, cache, progress=progress)
    baseline_files = dict(zip(baselines, files[len(dataset.clips) :], strict=True))
    rows, findings, failures = [], [], []
    for clip, file in zip(dataset.clips, files, strict=False):
        baseline_file = baseline_files[own] if (own := _baseline_of(clip)) else None
        if isinstance(file, InputError):
            failures.append(Failure(clip, "unreadable", str(file)))
            continue
        if isinstance(baseline_file, InputError):
            message = f"its baseline cannot be read: {baseline_file}"
            failures.append(Failure(clip, "unreadable", message))
            continue
        tracks, baseline = Sample(clip, file, baseline_file).load()
        try:
            findings.append(look(tracks, baseline))
            rows.append(Sample(clip, file, baseline_file, tracks.info.damage))
        except InputError as error:
            failures.append(Failure(clip, "no_face", str(error)))
    return rows, findings, failures


def explain_shortage(what: str, dataset: Dataset, failures: list[Failure]) -> InputError:
    return InputError(
        f"{what}, as {len(failures)} of {len(dataset.clips)} clips failed; "
        f"the first, {failures[0].clip.name}: {failures[0].message}"
    )


def collect(
    dataset: Dataset,
    recipe: str,
    tracker: PointConfig,
    cache: Path,
    *,
    progress: Progress | None = None,
) -> Samples:
    """What a recipe learns from each of a data set's clips."""
    if len(dataset.classes) < 2:
        raise InputError(
            f"expected clips of at least two classes; got {', '.join(dataset.classes)}"
        )
    rng = np.random.default_rng(tracker.seed)

    def look(tracks: Tracks, baseline: Tracks | None) -> tuple[NDArray, RestExamples]:
        shot, peak = peak_shot(tracks, recipe, baseline=baseline)
        return features_at(shot, peak, recipe), rest_examples(shot, peak, rng)

    rows, findings, failures = examine(dataset, tracker, cache, look, progress)
    if len({row.clip.label for row in rows}) < 2:
        raise explain_shortage("fewer than two classes are left", dataset, failures)
    features, rest = zip(*findings, strict=True)
    return Samples(rows, np.stack(features), failures, rest)


def describe_failures(dataset: Dataset, samples: Samples) -> list[str]:
    """A line for each clip that was left out or cut off, and for each class that was lost."""
    lines = [
        f"left out {each.clip.name} ({each.status}): {each.message}" for each in samples.failures
    ]
    lines += [
        f"kept {row.clip.name} (truncated): {row.damage}" for row in samples.rows if row.damage
    ]
    lost = sorted(set(dataset.classes) - set(samples.labels))
    return lines + [f"no usable clip is left of {name}" for name in lost]
