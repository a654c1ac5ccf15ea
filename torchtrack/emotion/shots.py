"""A clip as shots, each with its neutral face and measured against it."""

from typing import NamedTuple

import numpy as np

from torchtrack.config import check_count
from torchtrack.emotion.features import FEATURES, Array
from torchtrack.emotion.neutral import Neutral, find_neutral
from torchtrack.emotion.reading import find_peak
from torchtrack.emotion.timeline import Timeline, find_timelines
from torchtrack.errors import InputError
from torchtrack.measures import Movements, head_pose, measure
from torchtrack.measures.heads import has_face
from torchtrack.tracks import NeutralFace, Tracks

HIDDEN = "the eyes and the mouth are never visible together"
_BY_LOOKS = "emotions are read from appearance, and measures are relative to a typical face"


class Shot(NamedTuple):
    """A timeline with its pose, its most neutral face, and its smoothed intensity (N,).

    `neutral_frame` is -1 if that face is in a baseline, or is not taken for a neutral one.
    """

    timeline: Timeline
    neutral: Neutral
    neutral_frame: int
    intensity: Array


class Survey(NamedTuple):
    """A clip's shots, what was measured in its frames, and what to tell the user."""

    shots: list[Shot]
    movements: Movements
    notes: list[str]


def check_readable(tracks: Tracks, recipe: str) -> None:
    """Refuse tracks that lack what a recipe reads."""
    if (needs := FEATURES[recipe].needs) and getattr(tracks, needs) is None:
        raise InputError(f"this model needs Tracks.{needs}: track with PointTracker({needs}=True)")


def readable_timelines(tracks: Tracks, recipe: str) -> dict[int, Timeline]:
    """The shots that a recipe can read."""
    timelines, needs = find_timelines(tracks), FEATURES[recipe].needs
    if not (needs and timelines):
        return timelines
    check_readable(tracks, recipe)
    return {shot: each for shot, each in timelines.items() if getattr(each, needs) is not None}


def own_neutral(timeline: Timeline, recipe: str) -> Neutral:
    """A timeline's most neutral face. The thesis takes the first."""
    first = Neutral(timeline, np.zeros(1, int), np.inf)
    return first if recipe == "thesis" else find_neutral(timeline)


def _given_neutral(tracks: Tracks, timelines: dict[int, Timeline], frame: int) -> Neutral:
    check_count("the neutral frame", frame, 0, len(tracks) - 1)
    timeline = timelines.get(int(tracks.shot[frame]))
    if timeline is None or frame not in timeline.frames:
        fault = "does not show the whole face" if has_face(tracks)[frame] else "has no face"
        raise InputError(f"neutral frame {frame} {fault}")
    return Neutral(timeline, timeline.frames.searchsorted([frame]), np.inf)


def _baseline_neutral(baseline: Tracks, recipe: str) -> Neutral:
    """That of the baseline's longest shot, among those with a neutral face if there are any."""
    neutrals = [own_neutral(each, recipe) for each in readable_timelines(baseline, recipe).values()]
    if not neutrals:
        hidden = has_face(baseline).any()
        raise InputError(f"in the baseline, {HIDDEN}" if hidden else "the baseline has no face")
    neutral = max(neutrals, key=lambda each: (not each.is_expressive, len(each.timeline)))
    neutral.timeline.pose = head_pose(baseline)[neutral.timeline.frames]
    return neutral


def survey(
    tracks: Tracks,
    recipe: str,
    *,
    neutral_frame: int | None = None,
    baseline: Tracks | None = None,
    needs_neutral: bool = True,
) -> Survey:
    """Choose each shot's neutral face, and measure the clip against them.

    Args:
        tracks: The clip.
        recipe: That of the model that will read it.
        neutral_frame: As for `EmotionClassifier.read`.
        baseline: Likewise.
        needs_neutral: Whether the model must make do with an expressive face where a shot has no
            other. If not, such a shot is measured against a typical face, as a photograph is.
    """
    timelines, notes, given = readable_timelines(tracks, recipe), [], None
    if neutral_frame is not None and baseline is not None:
        raise InputError("give a neutral frame or a baseline, not both")
    if timelines and neutral_frame is not None:
        given = _given_neutral(tracks, timelines, neutral_frame)
    elif timelines and baseline is not None:
        given = _baseline_neutral(baseline, recipe)
        if given.is_expressive:
            notes.append(_relative_to(given, " of the baseline"))
        given = given._replace(score=np.inf)
    neutrals = {shot: given or own_neutral(each, recipe) for shot, each in timelines.items()}

    used, held = {}, []
    for shot, neutral in neutrals.items():
        by_looks = not needs_neutral and timelines[shot].appearance is not None
        if given or not (by_looks and (neutral.is_expressive or len(neutral.timeline) == 1)):
            used[shot] = NeutralFace(tracks if baseline is None else baseline, neutral.frames)
        if neutral.is_expressive and not (by_looks and len(neutral.timeline) == 1):
            held.append(shot)
    if len(held) == 1 == len(timelines) and used:
        notes.append(_relative_to(neutrals[held[0]], ""))
    elif held:
        where = f" in {len(held)} of {len(timelines)} shots" if len(timelines) > 1 else ""
        what = "emotions are relative to the calmest" if held[0] in used else _BY_LOOKS
        notes.append(f"no frame looks neutral{where}; {what}")

    movements, shots = measure(tracks, used), []
    for shot, timeline in timelines.items():
        timeline.pose = movements.angles[timeline.frames]
        frame = int(neutrals[shot].frames[0]) if shot in used and baseline is None else -1
        intensity = timeline.smooth(movements.intensity[timeline.frames])
        shots.append(Shot(timeline, neutrals[shot], frame, intensity))
    return Survey(shots, movements, notes)


def _relative_to(neutral: Neutral, where: str) -> str:
    return (
        f"no frame{where} looks neutral; emotions are relative to frame {neutral.frames[0]}{where}"
    )


def peak_shot(tracks: Tracks, recipe: str, *, baseline: Tracks | None = None) -> tuple[Shot, int]:
    """The shot that holds a clip's strongest movement, and that frame's place in it."""
    shots, movements, _ = survey(tracks, recipe, baseline=baseline)
    shots = [shot for shot in shots if len(shot.timeline) > 1 or baseline is not None]
    if not shots:
        raise InputError("fewer than two frames have a face that is wholly visible")
    if recipe == "thesis":
        return shots[-1], len(shots[-1].timeline) - 1
    shot = max(shots, key=lambda each: each.intensity.max())
    return shot, find_peak(shot.intensity, movements.intensity[shot.timeline.frames])


def features_at(shot: Shot, place: int, recipe: str) -> Array:
    """A recipe's features (D,) at a place of a shot."""
    faces = shot.timeline.faces(np.array([place]), appearance=True)
    return FEATURES[recipe].features(faces, shot.neutral.face())[0]


def clip_features(tracks: Tracks, recipe: str, *, baseline: Tracks | None = None) -> Array:
    """The features (D,) of a clip's peak, as a model trained by that recipe will see them."""
    return features_at(*peak_shot(tracks, recipe, baseline=baseline), recipe)
