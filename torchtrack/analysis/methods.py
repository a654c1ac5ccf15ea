"""What `run` and `parts` each make of a recording's tracks."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from torchtrack.analysis.baselines import Baselines
from torchtrack.analysis.results import ClipResult, PartResult, Result
from torchtrack.analysis.sources import Source, identity
from torchtrack.analysis.status import judge
from torchtrack.analysis.tracking import (
    Excerpt,
    as_input_error,
    covering,
    excerpts,
    track_recordings,
)
from torchtrack.config import PartConfig, PointConfig, TrackerConfig, check_count, make_config
from torchtrack.emotion import EmotionClassifier, Reading
from torchtrack.errors import InputError, NetworksUnavailableError
from torchtrack.face.weights import REFINED_MESH, read_network
from torchtrack.io.clip import Clip
from torchtrack.io.record import content_digest
from torchtrack.landmarks import NUM_POINTS
from torchtrack.streaming.devices import choose_device
from torchtrack.tracks import Tracks


class Method(ABC):
    """A tracker and what follows it. It holds no device state, so it can go to other processes.

    Attributes:
        command: The command that it serves.
        config: The tracker's settings.
        extras: What else decides its results.
        summary_columns: The summary's columns before the manifest's, and those after them.
        has_episodes: Whether its results have any.
    """

    command: str
    config: TrackerConfig
    extras: dict[str, Any]
    summary_columns: tuple[list[str], list[str]]
    has_episodes = False

    @abstractmethod
    def _results(
        self, source: Source, people: list[Excerpt], shared: dict[Any, Any]
    ) -> Sequence[ClipResult]:
        """A result for each person. `shared` keeps work for the recording's other sources."""

    def stream(
        self,
        sources: Sequence[Source],
        groups: Sequence[Sequence[int]],
        keys: Iterable[int],
        *,
        progress: Callable[[int], object] | None = None,
        peek: Callable[..., object] | None = None,
    ) -> Iterator[tuple[int, dict[int, Sequence[Any] | InputError]]]:
        """Decode once for each group of sources that `keys` names, drawing them as there is room.

        Yields each key as it finishes, with the results or the error of each source in its group.
        """
        config = covering(self.config, (sources[index] for group in groups for index in group))
        recordings = ((key, sources[groups[key][0]]) for key in keys)
        for key, faces in track_recordings(config, recordings, progress=progress, peek=peek):
            shared: dict[Any, Any] = {}
            yield key, {at: self._attempt(sources[at], faces, shared) for at in groups[key]}

    def _attempt(
        self, source: Source, faces: Any, shared: dict[Any, Any]
    ) -> Sequence[ClipResult] | InputError:
        if isinstance(faces, InputError):
            return faces
        try:
            return self._results(source, excerpts(faces, source, self.config.face), shared)
        except NetworksUnavailableError:
            raise
        except Exception as error:
            return as_input_error(error)

    def _fields(self, source: Source, person: Excerpt, notes: Sequence[str] = ()) -> dict[str, Any]:
        """What every kind of result has."""
        tracks = person.cut()
        status, message = judge(source, tracks, source.wanted_face(self.config.face), notes)
        return {
            "input": source.name,
            "status": status,
            "message": message,
            "face": None if status == "no_face" else person.face,
            "tracks": tracks,
            "whole": person.whole,
            "first_frame": person.frames.start,
            "manifest": dict(source.manifest),
        }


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
        self.extras = {"model": None, "neutral_frame": neutral_frame}
        if isinstance(model, str | os.PathLike):
            model, self.extras["model"] = EmotionClassifier.load(model), content_digest(model)
        elif not isinstance(model, EmotionClassifier | None):
            raise InputError(f"model must be a classifier or its file; got {type(model).__name__}")
        self.classifier = model or EmotionClassifier.pretrained()
        self.config = make_config(PointConfig, self.classifier.tracker_settings).changed(**options)
        self.summary_columns = Result.summary_columns(self.classifier.classes)
        self._baselines = Baselines(self.config)

    def prepare(self, clips: Sequence[Clip | Source]) -> str | None:
        """Get the face networks if the clips use them, and say so if they must do without."""
        has_points = all(each.points is not None and each.baseline is None for each in clips)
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
            face=None,
            tracks=Tracks(np.empty((0, NUM_POINTS, 2))),
            manifest=dict(source.manifest),
            reading=Reading.empty(self.classifier.classes, 0, ""),
        )

    def _results(
        self, source: Source, people: list[Excerpt], shared: dict[Any, Any]
    ) -> list[Result]:
        results = []
        for person in people:
            key = person.face, identity(source.baseline), len(people) > 1
            if key not in shared:
                shared[key] = self._read(person, source.baseline, is_one_of_many=len(people) > 1)
            reading, notes = shared[key]
            if person.frames != slice(0, len(person.whole)):
                reading = reading.window(person.frames)
            fields = self._fields(source, person, [reading.message, *notes])
            results.append(Result(**fields, reading=reading))
        return results

    def _read(
        self, person: Excerpt, baseline: Any, *, is_one_of_many: bool
    ) -> tuple[Reading, list[str]]:
        """The reading of the person's whole recording, and remarks on its neutral face."""
        tracks, frame = person.whole, self._neutral_frame
        notes: list[str] = []
        if not tracks.success.any():
            return self.classifier.read(tracks), notes
        if baseline is not None:
            baseline = self._baselines.find(baseline, person, is_one_of_many=is_one_of_many)
            if baseline is None:
                notes.append("nobody is in this place in the baseline, so that was not used")
            elif baseline.info.damage:
                notes.append(f"in the baseline, {baseline.info.damage}")
        is_absent = frame is not None and frame < len(tracks) and not tracks.success[frame]
        if is_one_of_many and is_absent:
            notes.append(f"this face is not in frame {frame}, so that is not its neutral frame")
            frame = None
        classifier = self.classifier.on(choose_device(self.config.device))
        return classifier.read(tracks, neutral_frame=frame, baseline=baseline), notes


class PartMethod(Method):
    """Track the boxes of the face parts."""

    command = "parts"
    config: PartConfig

    def __init__(self, **options: Any) -> None:
        import torchtrack.parts  # noqa: F401 (once, before any workers fork)

        self.config = make_config(PartConfig, options)
        self.extras = {"model": self.config.model and content_digest(self.config.model)}
        self.summary_columns = PartResult.summary_columns()

    def _results(
        self, source: Source, people: list[Excerpt], shared: dict[Any, Any]
    ) -> list[PartResult]:
        return [PartResult(**self._fields(source, person)) for person in people]
