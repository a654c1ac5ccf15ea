"""The result for one face in one clip, and how it is laid out in tables and pictures."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from torchtrack.analysis import columns as names
from torchtrack.analysis.openface import openface_columns
from torchtrack.analysis.status import count_shots, frame_time
from torchtrack.config import FORMATS, check_choice
from torchtrack.emotion import Episode, Reading
from torchtrack.io.pointfiles import COORDINATE_COLUMNS
from torchtrack.measures import Movements, points68
from torchtrack.tracks import PART_MODELS, PartTracks, Tracks
from torchtrack.viz.chart import EMOTION, TRACKING, Chart
from torchtrack.viz.stills import KeyFrame

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

# By the tracks of a whole recording, which many windows may share.
_POINTS68: WeakKeyDictionary[Tracks, NDArray[np.floating]] = WeakKeyDictionary()


@dataclass(eq=False, repr=False, kw_only=True)
class ClipResult(ABC):
    """What every command reports about one face in a clip.

    Attributes:
        input: The clip's path, or its place in the list of arrays.
        status: `ok`, `truncated`, `no_face` or `unreadable`.
        message: The cause of a failure, or what else a user should know.
        face: The face's number; None if none was found.
        tracks: The face in the frames that were asked for.
        first_frame: The number of the first of those in the recording.
        whole: The face in all of the recording. By default `tracks`.
        manifest: The clip's cells in the manifest, as text.
    """

    input: str
    status: str
    message: str
    face: int | None = 0
    tracks: Any
    first_frame: int = 0
    whole: Any = None
    manifest: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.whole is None:
            self.whole = self.tracks

    @abstractmethod
    def columns(self) -> dict[str, Any]:
        """The clip's CSV: arrays of numbers and lists of text, with a row per frame."""

    @abstractmethod
    def caption(self, row: int) -> str:
        """What the overlay says about the face in a row of the CSV."""

    @abstractmethod
    def _named_frames(self) -> dict[str, int | None]:
        """The numbers of the frames that the report shows."""

    @abstractmethod
    def _panels(self) -> dict[str, dict[str, Any]]:
        """The series that the report draws, by panel."""

    @abstractmethod
    def _centres(self) -> NDArray[np.floating]:
        """The middle (T, 2) of the face."""

    @property
    def episodes(self) -> list[Episode]:
        return []

    def cells(self) -> dict[str, Any]:
        """The summary's cells, other than `output` and the manifest's."""
        tracks, found = self.tracks, self.tracks.success.numpy()
        cells = {"input": self.input, "status": self.status, "message": self.message}
        if not len(tracks):
            return cells
        place = np.median(self._centres()[found], 0).tolist() if found.any() else []
        return {
            **cells,
            "frames": len(tracks),
            "face": self.face,
            "duration": round(float(np.ptp(tracks.timestamps.numpy())) + frame_time(tracks), 4),
            "tracked": round(float(found.mean()), 4),
            "shots": count_shots(tracks),
            **{name: round(at, 1) for name, at in zip(names.PLACE_COLUMNS, place, strict=False)},
        }

    def key_frames(self) -> list[KeyFrame]:
        """The frames that the report shows, each once."""
        roles: dict[int, list[str]] = {}
        for name, frame in self._named_frames().items():
            if frame is not None and self.whole.success[frame]:
                roles.setdefault(frame, []).append(name)
        return [KeyFrame(" and ".join(each), self.whole, frame) for frame, each in roles.items()]

    def chart(self, *, steps: int = 160) -> Chart:
        """The series that the report draws."""
        times = self.tracks.timestamps.numpy()
        rows = {key.name: key.frame - self.first_frame for key in self.key_frames()}
        marks = {name: float(times[row]) for name, row in rows.items() if 0 <= row < len(times)}
        return Chart.of(times, self._panels(), marks=marks, steps=steps)

    def _first_columns(self) -> dict[str, Any]:
        return {
            "frame": np.arange(len(self.tracks)) + self.first_frame,
            "timestamp": self.tracks.timestamps.numpy(),
            "success": self.tracks.success.numpy().astype(np.int64),
        }

    def _shot_columns(self) -> dict[str, Any]:
        files = self.tracks.info.files
        return ({"file": list(files)} if files else {}) | {"shot": self.tracks.shot.numpy()}

    def _where_tracked(self, values: Any, fill: float = np.nan) -> Any:
        """The columns (C, T) of a tensor (T, ...), with `fill` in the frames without a face."""
        rows = values.numpy().reshape(len(values), prod(values.shape[1:]))
        return np.where(self.tracks.success.numpy(), rows.T, fill)


@dataclass(eq=False, repr=False, kw_only=True)
class Result(ClipResult):
    """One face's points, movements and emotion.

    Attributes:
        tracks: The points. An unreadable clip has no frames.
        reading: Everything about the expression, frame by frame.
    """

    tracks: Tracks
    reading: Reading

    def __repr__(self) -> str:
        outcome = self.emotion if self.status == "ok" else self.status
        face = f"face {self.face}, " if self.face is not None and self.tracks.info.faces > 1 else ""
        message = f": {self.message}" if self.message else ""
        return f"Result({self.input!r}, {face}{len(self.tracks)} frames, {outcome}{message})"

    @staticmethod
    def summary_columns(classes: Sequence[str]) -> tuple[list[str], list[str]]:
        """The summary's columns before the manifest's, and those after them."""
        fractions = [*names.probability_columns(classes), *names.share_columns(classes)]
        later = [*names.COUNT_COLUMNS, *names.PLACE_COLUMNS, *names.STATISTIC_COLUMNS]
        return [*names.CLIP_COLUMNS, *names.KEY_COLUMNS, *fractions], later

    @property
    def emotion(self) -> str | None:
        """The clip's class, or None if no face was seen."""
        return self.reading.emotion

    @property
    def probabilities(self) -> dict[str, float]:
        """Each class's probability for the clip."""
        return self.reading.probabilities

    @property
    def episodes(self) -> list[Episode]:
        """Each unbroken stretch of one emotion."""
        return self.reading.episodes

    @property
    def movements(self) -> Movements:
        """The measures, head pose, action units and blinks in each frame."""
        return self.reading.movements

    @property
    def points68(self) -> NDArray[np.floating]:
        """The iBUG points (T, 68, 2), in the pixels of `tracks.points`."""
        if self.whole not in _POINTS68:
            _POINTS68[self.whole] = points68(self.whole)
        return _POINTS68[self.whole][self.first_frame :][: len(self.tracks)]

    def to_dataframe(self, format: str = FORMATS[0]) -> "DataFrame":
        """The clip's CSV, unrounded, and then the manifest's columns.

        `format` is `torchtrack` or `openface`.
        """
        from pandas import DataFrame

        check_choice("format", format, FORMATS)
        ours = openface_columns(self) if format == "openface" else self.columns()
        return DataFrame(ours | self._manifest_beside(list(ours)))

    def summary(self) -> dict[str, Any]:
        """The row of `summary.csv`, without `output`."""
        first, later = self.summary_columns(self.reading.classes)
        theirs, cells = self._manifest_beside([*first, *later]), self.cells()
        order = (name for name in (*first, *theirs, *later) if name != "output")
        return {name: theirs.get(name, cells.get(name)) for name in order}

    def plot(self) -> "Figure":
        """Draw the probabilities and the tracking confidence over time, on a new pyplot figure."""
        from matplotlib import pyplot

        if not len(self.tracks):
            raise ValueError(f"there is nothing to plot: {self.message}")
        figure = pyplot.figure(figsize=(8, 3.6), layout="constrained")
        self.chart(steps=1000).plot(figure)
        return figure

    def columns(self) -> dict[str, Any]:
        tracks, reading, movements = self.tracks, self.reading, self.movements
        chances = names.probability_columns(reading.classes)
        return {
            **self._first_columns(),
            "confidence": tracks.confidence.numpy(),
            **dict(zip(COORDINATE_COLUMNS, self._where_tracked(tracks.points), strict=True)),
            "emotion": reading.labels.tolist(),
            **dict(zip(chances, reading.frame_probabilities.T, strict=True)),
            "intensity": reading.intensity,
            **reading.measures,
            **self._shot_columns(),
            "eyes_visible": tracks.eyes_visible.numpy().astype(np.int64),
            "mouth_visible": tracks.mouth_visible.numpy().astype(np.int64),
            **movements.pose,
            **movements.action_units,
            "blink": movements.blink,
            "asymmetry": movements.asymmetry,
        }

    def cells(self) -> dict[str, Any]:
        reading, movements, cells = self.reading, self.movements, super().cells()
        if self.face is None:
            return cells
        keys = reading.neutral_frame, reading.peak_frame, reading.emotion
        cells |= dict(zip(names.KEY_COLUMNS, keys, strict=True))
        for columns, fractions in (
            (names.probability_columns(reading.classes), reading.probabilities),
            (names.share_columns(reading.classes), reading.shares),
        ):
            for column, name in zip(columns, reading.classes, strict=True):
                cells[column] = round(fractions[name], 4) if fractions else None
        cells["blinks"] = None if np.isnan(movements.blink).all() else movements.blinks
        series = {"intensity": reading.intensity, **reading.measures, **movements.pose}
        series |= movements.action_units
        statistics = _statistics([series[name] for name in names.SUMMARISED])
        return cells | dict(zip(names.STATISTIC_COLUMNS, statistics, strict=True))

    def caption(self, row: int) -> str:
        label, classes = self.reading.labels[row], self.reading.classes
        if label in classes:
            return f"{label} {self.reading.frame_probabilities[row, classes.index(label)]:.2f}"
        if label:  # rest, for a model with no such class
            return label
        return "partly hidden" if self.tracks.success[row] else "no face"

    def _named_frames(self) -> dict[str, int | None]:
        return {"neutral": self.reading.neutral_frame, "peak": self.reading.peak_frame}

    def _panels(self) -> dict[str, dict[str, Any]]:
        reading = self.reading
        return {
            EMOTION: dict(zip(reading.classes, reading.frame_probabilities.T, strict=True)),
            TRACKING: {TRACKING: self._where_tracked(self.tracks.confidence, 0)[0]},
            "measures": reading.measures,
            "pose": self.movements.pose,
            "action units": self.movements.action_units,
        }

    def _centres(self) -> NDArray[np.floating]:
        return self.tracks.points.numpy().mean(1)

    def _manifest_beside(self, ours: list[str]) -> dict[str, str]:
        renamed = names.manifest_columns(self.manifest, ours)
        return {renamed[name]: cell for name, cell in self.manifest.items()}


@dataclass(eq=False, repr=False, kw_only=True)
class PartResult(ClipResult):
    """One face's boxes."""

    tracks: PartTracks

    @staticmethod
    def summary_columns() -> tuple[list[str], list[str]]:
        """The summary's columns before the manifest's, and those after them."""
        first = [*names.CLIP_COLUMNS, "tracked", "restarts"]
        return first, ["duration", "shots", *names.PLACE_COLUMNS]

    def columns(self) -> dict[str, Any]:
        return {
            **self._first_columns(),
            "model": [PART_MODELS[at] if at >= 0 else None for at in self.tracks.model.tolist()],
            "score": self._where_tracked(self.tracks.score)[0],
            **dict(zip(names.BOX_COLUMNS, self._where_tracked(self.tracks.boxes), strict=True)),
            **self._shot_columns(),
        }

    def cells(self) -> dict[str, Any]:
        return super().cells() | {"restarts": self.tracks.restarts}

    def caption(self, row: int) -> str:
        if not self.tracks.success[row]:
            return "no face"
        return f"{PART_MODELS[int(self.tracks.model[row])]} {float(self.tracks.score[row]):.2f}"

    def _named_frames(self) -> dict[str, int | None]:
        found = (np.flatnonzero(self.tracks.success.numpy()) + self.first_frame).tolist()
        return {"first": found[0], "last": found[-1]} if found else {}

    def _panels(self) -> dict[str, dict[str, Any]]:
        return {TRACKING: {TRACKING: self._where_tracked(self.tracks.score, 0)[0]}}

    def _centres(self) -> NDArray[np.floating]:
        boxes = self.tracks.boxes.numpy()[:, :3]  # those that every model has
        return (boxes[..., :2] + boxes[..., 2:] / 2).mean(1)


def _statistics(series: list[NDArray[np.floating]]) -> list[float | None]:
    """The mean, sample standard deviation and maximum of each series in turn, leaving out NaN."""
    values = np.array(series, np.float32)
    highest, missing = np.fmax.reduce(values, 1), np.isnan(values)
    counts = (~missing).sum(1)
    values[missing] = 0
    mean = values.sum(1, np.float64) / np.where(counts, counts, np.nan)
    values -= mean[:, None]  # in place, since a clip may be hours long
    values[missing] = 0
    squares = np.square(values, values).sum(1, np.float64)
    deviation = np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))
    cells = np.array([mean, deviation, highest]).T.round(4).ravel().tolist()
    return [None if cell != cell else cell for cell in cells]
