"""The emotion classifier."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from torchtrack.config import check_choice, check_count
from torchtrack.emotion import keyframes
from torchtrack.emotion.features import FEATURES, MEASURES, NUM_FEATURES, Array, Faces, measures
from torchtrack.emotion.keyframes import NEUTRAL
from torchtrack.emotion.reading import Reading, find_episodes
from torchtrack.emotion.timeline import Timeline
from torchtrack.errors import InputError
from torchtrack.svm import ModelFile, Svm, load_model, save_model
from torchtrack.tracks import Tracks

# For a model with no neutral class, the face is at rest below this share of the clip's peak.
_REST = 1 / 3


def _timeline(tracks: Tracks, recipe: str) -> Timeline:
    if not isinstance(tracks, Tracks):
        raise InputError(f"expected Tracks, such as Tracks(points); got {type(tracks).__name__}")
    timeline = Timeline(tracks)
    if recipe == "full" and tracks.descriptors is None and len(timeline):
        raise InputError(
            "this model needs Tracks.descriptors: track with PointTracker(descriptors=True)"
        )
    return timeline


def _reference(
    timeline: Timeline, recipe: str, neutral_frame: int | None, baseline: Tracks | None
) -> tuple[Faces, int | None, str]:
    """The neutral face, its frame in this clip, and what to tell the user about it."""
    if neutral_frame is not None:
        if neutral_frame not in timeline.frames:
            raise InputError(f"neutral frame {neutral_frame} has no face")
        return timeline.faces(int(timeline.frames.searchsorted(neutral_frame))), neutral_frame, ""
    source = timeline if baseline is None else _timeline(baseline, recipe)
    if not len(source):
        raise InputError("the baseline has no face")
    place, expressive = (0, False) if recipe == "thesis" else keyframes.find_neutral(source)
    frame, notes = int(source.frames[place]), []
    if expressive:
        where = "" if baseline is None else " of the baseline"
        notes.append(
            f"no frame{where} looks neutral; emotions are relative to frame {frame}{where}"
        )
    if baseline is None and len(timeline) == 1:
        notes.append("only one frame has a face, so there is no movement to read")
    return source.faces(place), frame if baseline is None else None, "; ".join(notes)


def clip_features(tracks: Tracks, recipe: str, *, baseline: Tracks | None = None) -> Array:
    """The features (D,) of a clip's peak, as a model trained by that recipe will see them."""
    timeline = _timeline(tracks, recipe)
    if len(timeline) < (2 if baseline is None else 1):
        raise InputError("fewer than two frames have a face")
    neutral = _reference(timeline, recipe, None, baseline)[0]
    raw, strength = keyframes.find_strength(timeline, neutral)
    peak = -1 if recipe == "thesis" else keyframes.find_peak(strength, raw)
    return FEATURES[recipe](timeline.faces(peak), neutral)


class EmotionClassifier:
    """Labels facial movement away from a neutral face. Get one from `pretrained` or `load`.

    Attributes:
        classes: The names of the classes, in the order of all probabilities.
        recipe: Which features it reads: `thesis`, `geometry` or `full`.
        tracker_settings: The fields of `PointConfig` that its tracks should be made with.
        every_frame: Whether it was fitted on ordinary neutral frames too, and so can tell a peak
            from speech or a head turn.

    >>> from torchtrack.synthetic import make_clip
    >>> points = make_clip("surprise", frames=10, size=(48, 64)).points
    >>> EmotionClassifier.pretrained().predict([Tracks(points)])
    ['surprise']
    """

    def __init__(
        self,
        svm: Svm,
        *,
        classes: Sequence[str],
        recipe: str,
        tracker_settings: Mapping[str, Any],
        every_frame: bool = False,
    ) -> None:
        check_choice("recipe", recipe, FEATURES)
        if len(classes) != svm.num_classes:
            raise InputError(f"expected {svm.num_classes} class names; got {len(classes)}")
        if len(svm.centre) != NUM_FEATURES[recipe]:
            raise InputError(f"expected {NUM_FEATURES[recipe]} features; got {len(svm.centre)}")
        self._svm = svm
        # A product's last bits depend on the number of threads. In float64, rounding hides them.
        self._precise = svm.to("cpu", torch.float64)
        self.classes = tuple(map(str, classes))
        self.recipe = recipe
        self.tracker_settings = dict(tracker_settings)
        self.every_frame = every_frame

    def __repr__(self) -> str:
        return f"EmotionClassifier({self.recipe}: {', '.join(self.classes)})"

    @classmethod
    def pretrained(cls) -> "EmotionClassifier":
        """The model that ships, for the six emotions and `neutral`, fitted on synthetic faces."""
        model = keyframes.pretrained_file()
        return cls(model.svms["emotion"], **model.metadata)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "EmotionClassifier":
        """A model from `torchtrack train` or `save`."""
        model = load_model(path, kind="emotion")
        try:
            return cls(model.svms["emotion"], **model.metadata)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: damaged emotion model ({error})") from error

    def to_file(self) -> ModelFile:
        """What `save` writes."""
        names = ("classes", "recipe", "tracker_settings", "every_frame")
        metadata = {name: getattr(self, name) for name in names}
        return ModelFile("emotion", {"emotion": self._svm}, metadata=metadata)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, without pickle."""
        save_model(path, self.to_file())

    def predict(self, tracks: Iterable[Tracks]) -> list[str | None]:
        """Each clip's emotion, or None where it has no face."""
        return [reading.emotion for reading in self._read_all(tracks)]

    def predict_proba(self, tracks: Iterable[Tracks]) -> Array:
        """(clips, K) each clip's probabilities, in the order of `classes`; NaN with no face."""
        rows = [
            [reading.probabilities.get(name, np.nan) for name in self.classes]
            for reading in self._read_all(tracks)
        ]
        return np.reshape(rows, (-1, len(self.classes)))

    def _read_all(self, tracks: Iterable[Tracks]) -> Iterable[Reading]:
        if isinstance(tracks, Tracks):
            raise InputError("expected a list of Tracks; for one clip, pass [tracks]")
        return map(self.read, tracks)

    def read(
        self, tracks: Tracks, *, neutral_frame: int | None = None, baseline: Tracks | None = None
    ) -> Reading:
        """Everything about one clip's expression.

        Args:
            tracks: The clip's points, from any tool.
            neutral_frame: The frame to compare the others with. By default the first with a face,
                unless that one shows an expression that later relaxes.
            baseline: Another recording of the same person, to take the neutral face from instead.
        """
        timeline = _timeline(tracks, self.recipe)
        if not len(timeline):
            return Reading.empty(self.classes, len(tracks), "no face")
        if neutral_frame is not None:
            check_count("the neutral frame", neutral_frame, 0, len(tracks) - 1)
            if baseline is not None:
                raise InputError("give a neutral frame or a baseline, not both")
        neutral, neutral_frame, message = _reference(timeline, self.recipe, neutral_frame, baseline)
        rest = self.classes.index(NEUTRAL) if NEUTRAL in self.classes else None
        if rest is None and baseline is None and len(timeline) == 1:
            return Reading.empty(self.classes, len(tracks), message)

        def classify(faces: Faces) -> Array:
            features = torch.from_numpy(FEATURES[self.recipe](faces, neutral))
            return self._precise.probabilities(features.double()).float().numpy()

        # A class that wins no half of the window still leaves the sum above zero.
        probabilities = timeline.smooth(timeline.map(classify)) + 1e-12
        probabilities /= probabilities.sum(1, keepdims=True)
        codes = probabilities.argmax(1)
        raw, strength = keyframes.find_strength(timeline, neutral)
        if self.recipe == "thesis":
            peak = len(timeline) - 1
        elif self.every_frame:
            # Any frame that shows an emotion outranks all that don't.
            eligible = (codes != rest) | (codes == rest).all()
            peak = keyframes.find_peak(strength * (1 - probabilities[:, rest]) * eligible, raw)
        else:
            peak = keyframes.find_peak(strength, raw)
        resting = strength < _REST * strength[peak] if rest is None else codes == rest

        reading = Reading.empty(self.classes, len(tracks), message)
        reading.emotion = self.classes[codes[peak]]
        reading.probabilities = dict(zip(self.classes, probabilities[peak].tolist(), strict=True))
        reading.neutral_frame, reading.peak_frame = neutral_frame, int(timeline.frames[peak])
        reading.labels[timeline.frames] = np.array(self.classes, dtype=object)[codes]
        reading.frame_probabilities[timeline.frames] = probabilities
        reading.intensity[timeline.frames] = strength
        changes = timeline.map(lambda faces: measures(faces.points, neutral.points))
        for name, change in zip(MEASURES, changes.T, strict=True):
            reading.measures[name][timeline.frames] = change
        reading.episodes = find_episodes(
            timeline, np.where(resting, -1, codes), strength, self.classes, peak
        )
        seconds = np.bincount(codes, timeline.durations, len(self.classes))
        reading.shares = dict(zip(self.classes, (seconds / seconds.sum()).tolist(), strict=True))
        return reading
