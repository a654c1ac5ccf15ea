"""From a data set's clips to rows of features."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchtrack.config import PointConfig
from torchtrack.emotion import clip_features
from torchtrack.errors import InputError
from torchtrack.io.clip import Clip
from torchtrack.io.datasets import Dataset
from torchtrack.tracks import Tracks
from torchtrack.training.cache import Progress, load_tracks, track_clips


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
    """A data set's N usable clips, with `features` (N, D), and those that were left out."""

    rows: list[Sample]
    features: NDArray[np.floating]
    failures: list[Failure]

    @property
    def labels(self) -> NDArray[np.str_]:
        return np.array([row.clip.label for row in self.rows])

    @property
    def subjects(self) -> NDArray[np.str_] | None:
        subjects = [row.clip.subject for row in self.rows]
        return None if None in subjects else np.array(subjects)


def collect(
    dataset: Dataset,
    recipe: str,
    tracker: PointConfig,
    cache: Path,
    *,
    progress: Progress | None = None,
) -> Samples:
    """Track the clips, or find them in the cache, and keep only their features in memory."""
    if len(dataset.classes) < 2:
        raise InputError(
            f"expected clips of at least two classes; got {', '.join(dataset.classes)}"
        )
    baselines = list(dict.fromkeys(clip.baseline for clip in dataset.clips if clip.baseline))
    files = track_clips([*dataset.clips, *map(Clip, baselines)], tracker, cache, progress=progress)
    baseline_files = dict(zip(baselines, files[len(dataset.clips) :], strict=True))
    rows, features, failures = [], [], []
    for clip, file in zip(dataset.clips, files, strict=False):
        baseline_file = baseline_files[clip.baseline] if clip.baseline else None
        if isinstance(file, InputError):
            failures.append(Failure(clip, "unreadable", str(file)))
            continue
        if isinstance(baseline_file, InputError):
            message = f"its baseline cannot be read: {baseline_file}"
            failures.append(Failure(clip, "unreadable", message))
            continue
        tracks, baseline = Sample(clip, file, baseline_file).load()
        try:
            features.append(clip_features(tracks, recipe, baseline=baseline))
            rows.append(Sample(clip, file, baseline_file, tracks.info.damage))
        except InputError as error:
            failures.append(Failure(clip, "no_face", str(error)))
    if len({row.clip.label for row in rows}) < 2:
        raise InputError(
            f"fewer than two classes are left, as {len(failures)} of {len(dataset.clips)} clips "
            f"failed; the first, {failures[0].clip.name}: {failures[0].message}"
        )
    return Samples(rows, np.stack(features), failures)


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
