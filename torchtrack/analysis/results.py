"""One clip's result, and how it is laid out in tables and pictures."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtrack.emotion import MEASURES, Episode, Reading
from torchtrack.io.pointfiles import COORDINATE_COLUMNS
from torchtrack.tracks import PART_MODELS, PART_NAMES, PartTracks, Tracks
from torchtrack.viz.timeline import Timeline

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

BOX_COLUMNS = tuple(f"{part}_{axis}" for part in PART_NAMES for axis in "xywh")
DECIMALS = {"timestamp": 6} | dict.fromkeys((*COORDINATE_COLUMNS, *BOX_COLUMNS, *MEASURES), 3)
CLIP_COLUMNS = ("input", "output", "status", "message", "frames", "face")
KEY_COLUMNS = ("neutral_frame", "peak_frame", "emotion")
_FIXED = {*CLIP_COLUMNS, *KEY_COLUMNS, *DECIMALS, "frame", "success", "confidence", "intensity"}


def probability_columns(classes: Sequence[str]) -> list[str]:
    """The classes' own names, or `p_<class>` if a class is named like another column."""
    return [f"p_{name}" for name in classes] if _FIXED & set(classes) else list(classes)


def share_columns(classes: Sequence[str]) -> list[str]:
    return [f"share_{name}" for name in classes]


@dataclass(eq=False, repr=False, kw_only=True)
class ClipResult(ABC):
    """What every command reports about a clip.

    Attributes:
        input: The clip's path, or its place in the list of arrays.
        status: `ok`, `truncated`, `no_face` or `unreadable`.
        message: The cause of a failure, or what else a user should know.
    """

    input: str
    status: str
    message: str
    tracks: Tracks | PartTracks

    @abstractmethod
    def columns(self) -> dict[str, Any]:
        """The clip's CSV: arrays of numbers and lists of text, with a row per frame."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The summary's cells that depend on the command."""

    @abstractmethod
    def captions(self) -> list[str]:
        """What the overlay says in each frame."""

    @abstractmethod
    def key_frames(self) -> dict[str, int | None]:
        """The frames that the report shows, by name."""

    @abstractmethod
    def timeline(self, *, samples: int = 220) -> Timeline:
        """The curves that the report draws."""

    @property
    def episodes(self) -> list[Episode]:
        return []

    def to_dataframe(self) -> "DataFrame":
        """The clip's CSV as a pandas table, unrounded."""
        from pandas import DataFrame

        return DataFrame(self.columns())

    def _frame_columns(self) -> dict[str, Any]:
        return {
            "frame": np.arange(len(self.tracks)),
            "timestamp": self.tracks.timestamps.numpy(),
            "success": self.tracks.success.numpy().astype(np.int64),
        }

    def _where_tracked(self, values: Any) -> Any:
        """The columns (C, T) of a tensor (T, ...), with NaN in the frames without a face."""
        rows = values[..., None].flatten(1).numpy()
        return np.where(self.tracks.success.numpy(), rows.T, np.nan)


@dataclass(eq=False, repr=False, kw_only=True)
class Result(ClipResult):
    """One clip's points and emotion.

    Attributes:
        tracks: The points. An unreadable clip has no frames.
        reading: Everything about the expression, frame by frame.
    """

    tracks: Tracks
    reading: Reading

    def __repr__(self) -> str:
        outcome = self.emotion if self.status == "ok" else f"{self.status}: {self.message}"
        return f"Result({self.input!r}, {len(self.tracks)} frames, {outcome})"

    @property
    def emotion(self) -> str | None:
        """The class at the clip's peak, or None if no face was seen."""
        return self.reading.emotion

    @property
    def probabilities(self) -> dict[str, float]:
        """Each class's probability at the peak."""
        return self.reading.probabilities

    @property
    def episodes(self) -> list[Episode]:
        """Each unbroken stretch of one emotion."""
        return self.reading.episodes

    def plot(self) -> "Figure":
        """Draw the probabilities and the tracking confidence over time, on a new pyplot figure."""
        from matplotlib import pyplot

        if not len(self.tracks):
            raise ValueError(f"there is nothing to plot: {self.message}")
        figure = pyplot.figure(figsize=(8, 3.6), layout="constrained")
        self.timeline(samples=4000).plot(figure)
        return figure

    def columns(self) -> dict[str, Any]:
        reading = self.reading
        names = probability_columns(reading.classes)
        return {
            **self._frame_columns(),
            "confidence": self.tracks.confidence.numpy(),
            **dict(zip(COORDINATE_COLUMNS, self._where_tracked(self.tracks.points), strict=True)),
            "emotion": reading.labels.tolist(),
            **dict(zip(names, reading.frame_probabilities.T, strict=True)),
            "intensity": reading.intensity,
            **reading.measures,
        }

    def summary(self) -> dict[str, Any]:
        reading, classes = self.reading, self.reading.classes
        names = (*KEY_COLUMNS, *probability_columns(classes), *share_columns(classes))
        fractions = [
            round(each[name], 4) if each else None
            for each in (reading.probabilities, reading.shares)
            for name in classes
        ]
        values = (reading.neutral_frame, reading.peak_frame, reading.emotion, *fractions)
        return dict(zip(names, values, strict=True)) | {
            "probability": reading.probabilities.get(reading.emotion or "")
        }

    def captions(self) -> list[str]:
        rows = zip(self.reading.labels, self.reading.frame_probabilities.max(1), strict=True)
        return [f"{label} {chance:.2f}" if label else "no face" for label, chance in rows]

    def key_frames(self) -> dict[str, int | None]:
        return {"neutral": self.reading.neutral_frame, "peak": self.reading.peak_frame}

    def timeline(self, *, samples: int = 220) -> Timeline:
        reading = self.reading
        return Timeline.of(
            self.tracks,
            curves=dict(zip(reading.classes, reading.frame_probabilities.T, strict=True)),
            neutral_frame=reading.neutral_frame,
            peak_frame=reading.peak_frame,
            samples=samples,
        )


@dataclass(eq=False, repr=False, kw_only=True)
class PartResult(ClipResult):
    """One clip's boxes."""

    tracks: PartTracks

    def columns(self) -> dict[str, Any]:
        return {
            **self._frame_columns(),
            "model": self._models(),
            "score": self._where_tracked(self.tracks.score)[0],
            **dict(zip(BOX_COLUMNS, self._where_tracked(self.tracks.boxes), strict=True)),
        }

    def summary(self) -> dict[str, Any]:
        tracked = round(float(self.tracks.success.double().mean()), 4)
        return {"tracked": tracked, "restarts": self.tracks.restarts}

    def captions(self) -> list[str]:
        rows = zip(self._models(), self.tracks.score.tolist(), strict=True)
        return [f"{model} {score:.2f}" if model else "no face" for model, score in rows]

    def key_frames(self) -> dict[str, int | None]:
        found = self.tracks.success.nonzero().flatten().tolist()
        return {"first": found[0], "last": found[-1]} if found else {}

    def timeline(self, *, samples: int = 220) -> Timeline:
        return Timeline.of(self.tracks, samples=samples)

    def _models(self) -> list[str | None]:
        return [PART_MODELS[code] if code >= 0 else None for code in self.tracks.model.tolist()]
