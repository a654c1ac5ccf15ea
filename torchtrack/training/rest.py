"""Learning what a face at rest is like, from the neutral frames of a data set's own clips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchtrack.emotion.features import Array, Faces, motion_features
from torchtrack.emotion.shipped import NEUTRAL
from torchtrack.emotion.shots import Shot
from torchtrack.landmarks import eye_distance
from torchtrack.svm import Svm
from torchtrack.synthetic.faces import face_model, rotate
from torchtrack.training.search import SearchedSVC
from torchtrack.training.transformers import BlockScaler

# Under the first share of its clip's peak intensity a frame is at rest; over the second, moving.
_RESTING, _MOVING = 0.2, 0.6
# A resting frame is also shown turned and with noisy points, as other recordings will have it: the
# spread of yaw and pitch in degrees, and of the noise in percent of the eye distance, of each copy.
_COPIES = np.array([[0, 0, 0], [2, 2, 0.4], [2, 2, 1.0], [6, 4, 0.5], [15, 8, 0.5]])
# A class whose typical peak has less intensity than this describes a face at rest.
_STILL = 0.8


class RestExamples(NamedTuple):
    """A clip's `motion_features` (N, 82) while moving and at rest, and its peak's intensity."""

    moving: Array
    resting: Array
    peak: float


def rest_examples(shot: Shot, peak: int, rng: np.random.Generator) -> RestExamples:
    """Examples from the shot whose strongest frame is at place `peak`."""
    timeline, neutral, top = shot.timeline, shot.neutral.face(), shot.intensity[peak]
    weakest = np.where(shot.intensity >= _MOVING * top, shot.intensity, np.inf).argmin()
    moving = motion_features(timeline.faces(np.array([peak, weakest])), neutral)
    calm = timeline.faces(np.flatnonzero(shot.intensity < _RESTING * top))
    assert calm.pose is not None
    assert neutral.pose is not None
    picks = rng.integers(len(calm.points) + 1, size=len(_COPIES))
    points = np.concatenate([calm.points, neutral.points[None]])[picks]
    points = 100 * (points - points.mean(1, keepdims=True)) / eye_distance(points)[:, None, None]
    turns = rng.normal(0, _COPIES * (1, 1, 0))
    depths = np.broadcast_to(face_model().mean[:, 2:], (*points.shape[:2], 1))
    points = rotate(np.concatenate([points, depths], 2), np.radians(turns))[..., :2]
    points += rng.normal(0, _COPIES[:, 2, None, None], points.shape)
    pose = np.vstack([calm.pose, neutral.pose])[picks] + turns
    return RestExamples(moving, motion_features(Faces(points, pose), neutral), float(top))


class Rest(NamedTuple):
    """The classes that describe a still face, and an SVM that tells the others from rest."""

    still: tuple[str, ...]
    svm: Svm | None


def fit_rest(examples: Sequence[RestExamples], labels: NDArray[np.str_], *, seed: int) -> Rest:
    """Learn rest from each clip's examples. There is no SVM if every class is a still one."""
    peaks = np.array([each.peak for each in examples])
    classes = np.unique(labels).tolist()
    still = [c for c in classes if c == NEUTRAL or np.median(peaks[labels == c]) < _STILL]
    if len(still) == len(classes):
        return Rest(tuple(still), None)
    rows = [
        (features, code, clip)
        for clip, (each, label) in enumerate(zip(examples, labels, strict=True))
        for block, code in ((each.moving, int(label in still)), (each.resting, 1))
        for features in block
    ]
    features, codes, clips = map(np.array, zip(*rows, strict=True))
    scaler = BlockScaler().fit(features)
    search = SearchedSVC(penalties=(10,), class_weight="balanced", random_state=seed)
    search.fit(scaler.transform(features), codes, clips)
    return Rest(tuple(still), search.export(centre=scaler.mean_, scale=1 / scaler.scale_))
