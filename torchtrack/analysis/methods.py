"""What `run` and `parts` each do to a stream of clips."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from torchtrack.analysis.results import (
    KEY_COLUMNS,
    ClipResult,
    PartResult,
    Result,
    probability_columns,
    share_columns,
)
from torchtrack.config import PartConfig, PointConfig, TrackerConfig, check_count
from torchtrack.emotion import EmotionClassifier, Reading
from torchtrack.errors import InputError, NetworksUnavailableError
from torchtrack.face.weights import REFINED_MESH, read_network
from torchtrack.io.clip import Clip
from torchtrack.io.pointfiles import read_points
from torchtrack.io.record import content_digest
from torchtrack.landmarks import NUM_POINTS
from torchtrack.points import PointTracker
from torchtrack.tracks import PartTracks, Tracks

# Each open file holds a decoder. More at once would cost memory and gain little speed.
_OPEN_FILES = 16


class Source(NamedTuple):
    """A clip as a path or an array, its first points as either, and its baseline's path."""

    name: str
    frames: Any
    points: Any = None
    baseline: Path | None = None

    @classmethod
    def of(cls, clip: Clip) -> "Source":
        return cls(str(clip.path), clip.path, clip.points, clip.baseline)


@cache
def _shipped_models() -> list[str]:
    """Their digests, since a model can be fitted again under the same version number."""
    return [content_digest(path) for path in sorted(Path(__file__).parents[1].glob("*/*.npz"))]


class Method(ABC):
    """A tracker and what follows it. It holds no device state, so it can go to other processes.

    Attributes:
        command: The command that it serves.
        config: The tracker's settings.
        summary_columns: The columns that it adds to the summary.
        has_episodes: Whether its results have any.
    """

    command: str
    config: TrackerConfig
    summary_columns: list[str]
    has_episodes = False

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """All that decides a result, other than the clip's own files."""

    @abstractmethod
    def stream(
        self, sources: Sequence[Source], **hooks: Any
    ) -> Iterator[tuple[int, ClipResult | InputError]]:
        """Each source's index and result, as it finishes. `hooks` go to the tracker's `stream`."""

    def _tracker_settings(self, sources: Sequence[Source]) -> dict[str, Any]:
        settings = asdict(self.config)
        if all(isinstance(each.frames, Path) for each in sources):
            settings["batch_size"] = self.config.batch_size or _OPEN_FILES
        return settings

    def _describe(self, source: Source, tracks: Tracks | PartTracks, note: str) -> dict[str, Any]:
        faces, face, damage = tracks.info.faces, self.config.face, tracks.info.damage
        if not tracks.success.any():
            status, notes = "no_face", ["no face was found", damage]
            if 0 < faces <= face:
                notes[0] = f"--face {face} needs {face + 1} faces, but only {faces} could be found"
        else:
            status, notes = "truncated" if damage else "ok", [damage, note]
            if faces > 1 and source.points is None:
                which = (
                    "the largest (--face picks another)" if face == 0 else "counted by size from 0"
                )
                notes.append(f"{faces} faces: followed face {face}, {which}")
        message = "; ".join(filter(None, notes))
        return {"input": source.name, "status": status, "message": message, "tracks": tracks}


class PointMethod(Method):
    """Track the 18 points, then read the emotion. `options` override the model's settings."""

    command = "run"
    config: PointConfig
    has_episodes = True

    def __init__(
        self,
        *,
        model: EmotionClassifier | str | os.PathLike[str] | None = None,
        neutral_frame: int | None = None,
        **options: Any,
    ) -> None:
        if neutral_frame is not None:
            check_count("the neutral frame", neutral_frame, 0, 2**31 - 1)
        self._neutral_frame = neutral_frame
        self._model_digest = None
        if isinstance(model, str | os.PathLike):
            model, self._model_digest = EmotionClassifier.load(model), content_digest(model)
        self._classifier = model or EmotionClassifier.pretrained()
        self.config = PointConfig(**self._classifier.tracker_settings | options)
        classes = self._classifier.classes
        self.summary_columns = [
            *KEY_COLUMNS,
            *probability_columns(classes),
            *share_columns(classes),
        ]

    def settings(self) -> dict[str, Any]:
        extras = {"model": self._model_digest, "neutral_frame": self._neutral_frame}
        return self.config.result_settings() | extras | {"shipped": _shipped_models()}

    def prepare(self, sources: Sequence[Source]) -> str | None:
        """Get the face networks if the clips use them, and say so if they must do without."""
        has_points = all(each.points is not None and not each.baseline for each in sources)
        if has_points and not (self.config.reanchor and self.config.method == "robust"):
            return None
        try:
            read_network(REFINED_MESH)
        except NetworksUnavailableError:
            if not has_points:
                raise
            self.config.reanchor = False
            return "cannot get the face networks, so tracking from the points without re-anchoring"
        return None

    def unreadable(self, source: Source, error: InputError) -> Result:
        """The result, with no frames, of a source that failed."""
        return Result(
            input=source.name,
            status="unreadable",
            message=str(error),
            tracks=Tracks(np.empty((0, NUM_POINTS, 2))),
            reading=Reading.empty(self._classifier.classes, 0, ""),
        )

    def stream(
        self, sources: Sequence[Source], *, peek: Any = None, **hooks: Any
    ) -> Iterator[tuple[int, Result | InputError]]:
        tracker = PointTracker(**self._tracker_settings(sources))
        paths = list(dict.fromkeys(each.baseline for each in sources if each.baseline))
        baselines = {paths[index]: tracks for index, tracks in tracker.stream(paths, **hooks)}
        ready, starts = [], []
        for index, source in enumerate(sources):
            try:
                if source.baseline:
                    _check_baseline(source.baseline, baselines[source.baseline])
                is_file = isinstance(source.points, str | os.PathLike)
                starts.append(
                    read_points(source.points, clip=source.frames) if is_file else source.points
                )
                ready.append(index)
            except InputError as error:
                yield index, error
        if peek is not None:
            hooks["peek"] = lambda place, *seen: peek(ready[place], *seen)
        for place, tracks in tracker.stream([sources[at].frames for at in ready], starts, **hooks):
            source = sources[ready[place]]
            baseline = baselines[source.baseline] if source.baseline else None
            yield ready[place], self._read(source, tracks, baseline)

    def _read(
        self, source: Source, tracks: Tracks | InputError, baseline: Any
    ) -> Result | InputError:
        if isinstance(tracks, InputError):
            return tracks
        try:
            reading = self._classifier.read(
                tracks, neutral_frame=self._neutral_frame, baseline=baseline
            )
        except InputError as error:
            return error
        notes = [reading.message]
        if baseline is not None and baseline.info.damage:
            notes.append(f"in the baseline, {baseline.info.damage}")
        return Result(
            **self._describe(source, tracks, "; ".join(filter(None, notes))), reading=reading
        )


def _check_baseline(path: Path, tracks: Tracks | InputError) -> None:
    if isinstance(tracks, InputError):
        raise InputError(f"its baseline cannot be read: {tracks}")
    if not tracks.success.any():
        raise InputError(f"no face was found in its baseline, {path}")


class PartMethod(Method):
    """Track the boxes of the face parts."""

    command = "parts"
    config: PartConfig

    def __init__(self, **options: Any) -> None:
        import torchtrack.parts  # noqa: F401 (once, before any workers fork)

        self.config = PartConfig(**options)
        self.summary_columns = ["tracked", "restarts"]
        self._model_digest = self.config.model and content_digest(self.config.model)

    def settings(self) -> dict[str, Any]:
        return self.config.result_settings() | {
            "model": self._model_digest,
            "shipped": _shipped_models(),
        }

    def stream(
        self, sources: Sequence[Source], **hooks: Any
    ) -> Iterator[tuple[int, PartResult | InputError]]:
        from torchtrack.parts import PartTracker

        tracker = PartTracker(**self._tracker_settings(sources))
        for index, tracks in tracker.stream([each.frames for each in sources], **hooks):
            if isinstance(tracks, InputError):
                yield index, tracks
            else:
                yield index, PartResult(**self._describe(sources[index], tracks, ""))
