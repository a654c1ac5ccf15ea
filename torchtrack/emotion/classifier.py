"""The emotion classifier."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import torch

from torchtrack.config import check_choice
from torchtrack.emotion import evidence
from torchtrack.emotion.features import FEATURES, Array, Faces, motion_features
from torchtrack.emotion.halves import half_seen
from torchtrack.emotion.neutral import Neutral
from torchtrack.emotion.reading import Naming, Reading, Verdicts
from torchtrack.emotion.shipped import MOTION_PATH, NEUTRAL, classify, shipped_file, shipped_svm
from torchtrack.emotion.shots import HIDDEN, survey
from torchtrack.emotion.timeline import Places, Timeline, in_chunks
from torchtrack.errors import InputError
from torchtrack.face.appearance import VERSION as APPEARANCE_VERSION
from torchtrack.measures import Movements
from torchtrack.measures.heads import has_face
from torchtrack.svm import ModelFile, Svm, load_model, save_model
from torchtrack.tracks import Tracks

# A model that has not learnt rest takes a face for resting under this share of its shot's peak
# intensity, and under this intensity if the pretrained motion model is this sure that it is.
_REST_SHARE, _REST_INTENSITY, _REST_CHANCE = 1 / 3, 1.5, 0.6
# No face this far from neutral is at rest, though an SVM that never saw the like may guess so.
_PLAIN_INTENSITY = 4.0
# Under this say, the motion model is not asked.
_LEAST_SAY = 0.01


def _context(timeline: Timeline, neutral: Neutral) -> evidence.Context:
    clock = np.cumsum(timeline.durations)
    talk = evidence.speech(evidence.lip_distance(timeline.points), clock, clock)
    is_own = neutral.timeline is timeline
    return evidence.Context(talk, clock - clock[neutral.places[0]] if is_own else 0 * clock)


def _smoothed(timeline: Timeline, chances: Array) -> Array:
    # A class that wins no half of the window still leaves the sum above zero.
    chances = timeline.smooth(chances.astype(np.float32)) + 1e-12
    return chances / chances.sum(1, keepdims=True)


class EmotionClassifier:
    """Names the expression in tracks. Get one from `pretrained` or `load`.

    Attributes:
        classes: The names of the classes, in the order of all probabilities.
        recipe: Which features it reads, against the neutral face.
        tracker_settings: The fields of `PointConfig` that its tracks should be made with.
        every_frame: Whether it was fitted on ordinary neutral frames too, and so can tell a peak
            from speech or a head turn. Such a model names a clip by the evidence over time.
        naming: How its probabilities become labels.

    >>> from torchtrack.synthetic import make_clip
    >>> points = make_clip("surprise", frames=10, size=(48, 64)).points
    >>> EmotionClassifier.pretrained().predict([Tracks(points)])
    ['surprise']
    """

    def __init__(
        self,
        emotion: Svm,
        *,
        classes: Sequence[str],
        recipe: str,
        tracker_settings: Mapping[str, Any],
        every_frame: bool = False,
        still: Sequence[str] = (NEUTRAL,),
        appearance: Svm | None = None,
        rest: Svm | None = None,
    ) -> None:
        """
        Args:
            emotion: Tells the classes apart by the recipe's features.
            still: The classes that describe a face at rest.
            appearance: Tells the seven pretrained classes apart by one frame's appearance.
            rest: Tells movement, its first class, from rest, by `motion_features`.
        """
        check_choice("recipe", recipe, FEATURES)
        if len(classes) != emotion.num_classes:
            raise InputError(f"expected {emotion.num_classes} class names; got {len(classes)}")
        if len(emotion.centre) != (count := sum(FEATURES[recipe].blocks)):
            raise InputError(f"expected {count} features; got {len(emotion.centre)}")
        self._emotion, self._appearance, self._rest = emotion, appearance, rest
        self._device = torch.device("cpu")
        self.classes = tuple(map(str, classes))
        self.recipe = recipe
        self.tracker_settings = dict(tracker_settings)
        self.every_frame = every_frame
        rule = "evidence" if every_frame else "last" if recipe == "thesis" else "strongest"
        self.naming = Naming(self.classes, tuple(name for name in still if name in classes), rule)

    def __repr__(self) -> str:
        return f"EmotionClassifier({self.recipe}: {', '.join(self.classes)})"

    @classmethod
    def pretrained(cls) -> "EmotionClassifier":
        """The model that ships, for the six emotions and `neutral`."""
        metadata = shipped_file(MOTION_PATH).metadata
        return cls._of({name: shipped_svm(name) for name in ("emotion", "appearance")}, **metadata)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "EmotionClassifier":
        """A model from `torchtrack train` or `save`."""
        model = load_model(path, kind="emotion")
        try:
            return cls._of(model.svms, **model.metadata)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: damaged emotion model ({error})") from error

    @classmethod
    def _of(
        cls, svms: dict[str, Svm], *, appearance_version: int = 1, **metadata: Any
    ) -> "EmotionClassifier":
        check_choice("appearance_version", appearance_version, [APPEARANCE_VERSION])
        appearance, rest = svms.get("appearance"), svms.get("rest")
        return cls(svms["emotion"], appearance=appearance, rest=rest, **metadata)

    def on(self, device: torch.device | str) -> "EmotionClassifier":
        """The same model, with its SVMs judging the frames on that device."""
        moved = copy(self)
        moved._device = torch.device(device)
        return moved

    def to_file(self) -> ModelFile:
        """What `save` writes."""
        names = ("classes", "recipe", "tracker_settings", "every_frame")
        metadata = {name: getattr(self, name) for name in names}
        metadata |= {"still": self.naming.still, "appearance_version": APPEARANCE_VERSION}
        svms = {"emotion": self._emotion, "appearance": self._appearance, "rest": self._rest}
        return ModelFile("emotion", {k: v for k, v in svms.items() if v}, metadata=metadata)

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

    @property
    def needs_neutral(self) -> bool:
        """Whether it reads nothing but movement, and so needs some face to compare with."""
        return self._appearance is None

    def read(
        self, tracks: Tracks, *, neutral_frame: int | None = None, baseline: Tracks | None = None
    ) -> Reading:
        """Everything about one clip's expression.

        Args:
            tracks: The clip's points, from any tool.
            neutral_frame: The frame to compare all others with. By default each shot has its own.
            baseline: Another recording of the same person, to take the neutral face from instead.
        """
        shots, movements, notes = survey(
            tracks,
            self.recipe,
            neutral_frame=neutral_frame,
            baseline=baseline,
            needs_neutral=self.needs_neutral,
        )
        verdicts = Verdicts.blank(tracks.timestamps.numpy(), tracks.shot.numpy(), len(self.classes))
        blind = []
        for timeline, neutral, frame, intensity in shots:
            frames, alone = timeline.frames, len(timeline) == 1 and neutral.timeline is timeline
            verdicts.intensity[frames], verdicts.neutral_frames[frames] = intensity, frame
            blind.append(alone and (self.needs_neutral or timeline.appearance is None))
            if blind[-1] and not self.naming.still:
                continue
            face = neutral.face()
            # A photograph is no reference for itself.
            score = -np.inf if alone else neutral.score
            chances = self.judge(timeline, face, score, _context(timeline, neutral))
            verdicts.probabilities[frames] = _smoothed(timeline, chances)
            rest = self.judge_rest(timeline, face, intensity, intensity.max())
            verdicts.rest[frames] = timeline.smooth(rest)
        if blind and all(blind):
            where = "" if len(shots) == 1 else " in each shot"
            notes.append(f"only one frame{where} has a face, so there is no movement to read")
        notes += self._read_halves(tracks, movements, verdicts)
        if not shots and np.isnan(verdicts.probabilities).all():
            notes.append(HIDDEN if has_face(tracks).any() else "no face")
        return Reading.of(verdicts, self.naming, movements, "; ".join(notes))

    def _read_halves(self, tracks: Tracks, movements: Movements, verdicts: Verdicts) -> list[str]:
        """Fill in the verdicts on shots that never show the whole face, and say so."""
        if self._appearance is None:
            return []
        parts, read = set(), ~np.isnan(verdicts.probabilities[:, 0])
        for part, timeline in half_seen(tracks, self._appearance, read):
            timeline.pose = movements.angles[timeline.frames]
            verdicts.probabilities[timeline.frames] = _smoothed(timeline, self._by_looks(timeline))
            parts.add(part)
        shown = " or the ".join(sorted(parts))
        return [f"where only the {shown} can be seen, that alone is read"] if parts else []

    def judge(
        self, timeline: Timeline, neutral: Faces, score: float, context: evidence.Context
    ) -> Array:
        """Each frame's probabilities (N, K), before any smoothing.

        Args:
            timeline: The frames, with their pose.
            neutral: The face to compare them with.
            score: The log-odds that it is neutral.
            context: What else is known of the frames.
        """
        if self._appearance is None or timeline.appearance is None:
            return self._by_change(timeline, neutral, np.arange(len(timeline)))
        assert timeline.pose is not None
        assert neutral.pose is not None
        if not (sure := evidence.sureness(score)):
            return self._by_looks(timeline)
        if neutral.appearance is None:  # a baseline of bare points
            return self._by_change(timeline, neutral, np.arange(len(timeline)))
        samples = np.vstack([timeline.appearance, neutral.appearance])
        adapted = evidence.adapt(samples, neutral.appearance, self._appearance.centre.numpy(), sure)
        seen = classify(self._appearance, adapted, self._device)
        looks = evidence.correct(timeline.spread(seen[:-1]), timeline.pose, sure)
        [at_rest] = evidence.correct(seen[-1:], neutral.pose[None], sure)
        say = sure * evidence.steadiness(timeline.pose - neutral.pose)
        say[say < _LEAST_SAY] = 0
        motion = np.ones_like(looks)
        if len(asked := np.flatnonzero(say)):
            motion[asked] = self._by_change(timeline, neutral, asked)
        differences = np.linalg.norm(timeline.appearance - neutral.appearance, axis=1)
        against = evidence.doubt(timeline.spread(differences), context.seconds)
        return evidence.join(looks, motion, at_rest, say=say, against=against, talk=context.talk)

    def _by_looks(self, timeline: Timeline) -> Array:
        assert self._appearance is not None
        assert timeline.appearance is not None
        assert timeline.pose is not None
        looks = timeline.spread(classify(self._appearance, timeline.appearance, self._device))
        return evidence.correct(looks, timeline.pose, 0)

    def _by_change(self, timeline: Timeline, neutral: Faces, places: Places) -> Array:
        recipe = FEATURES[self.recipe]

        def chunk(rows: slice) -> Array:
            faces = timeline.faces(places[rows], appearance=recipe.needs == "appearance")
            return classify(self._emotion, recipe.features(faces, neutral), self._device)

        return in_chunks(chunk, len(places))

    def judge_rest(
        self, timeline: Timeline, neutral: Faces, intensity: Array, peak: float
    ) -> Array:
        """(N,) 1 where a face is at rest, else 0; always 0 if the classes alone say that.

        Args:
            timeline: The frames, with their pose.
            neutral: The face to compare them with.
            intensity: (N,) their distance from it.
            peak: The greatest such distance in their shot.
        """
        if self._rest is None and self.naming.still:
            return np.zeros(len(timeline))
        svm = self._rest or shipped_svm("emotion")

        def chunk(rows: slice) -> Array:
            features = motion_features(timeline.faces(rows), neutral)
            return classify(svm, features, self._device)[:, -1]

        chances = in_chunks(chunk, len(timeline))
        if self._rest is not None:
            return ((chances > 0.5) & (intensity < _PLAIN_INTENSITY)).astype(float)
        slight = (intensity < _REST_INTENSITY) & (chances > _REST_CHANCE)
        return (slight | (intensity < _REST_SHARE * peak)).astype(float)
