"""`measure`: everything that is measured of a face in each frame."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.measures.action_units import ACTION_UNITS, UPPER_FACE, intensities
from torchtrack.measures.blinks import find_blinks
from torchtrack.measures.distances import MEASURES, OF_EYES, intensity_and_asymmetry, sizes
from torchtrack.measures.evidence import gather_evidence, typical_evidence
from torchtrack.measures.heads import Fitted, Frames, fit_tracks, has_face
from torchtrack.measures.posing import PICK, typical_head
from torchtrack.measures.rotations import ANGLES, Array
from torchtrack.tracks import NeutralFace, Tracks

COLUMNS = ("intensity", *MEASURES, *ANGLES, *ACTION_UNITS, "blink", "asymmetry")
_BLINK, _EYE_OPENING = COLUMNS.index("blink"), MEASURES.index("eye_opening")
_NEEDS_EYES = np.isin(COLUMNS, ("intensity", *OF_EYES, *UPPER_FACE, "blink", "asymmetry"))
_NEEDS_MOUTH = ~np.isin(COLUMNS, (*OF_EYES, *ANGLES, *UPPER_FACE, "blink"))


@dataclass(frozen=True, eq=False)
class Movements:
    """What was measured in T frames. `movements[30:60]` gives some of them.

    Each series is (T,) float32, and NaN where there is no face or its part is not visible.

    Attributes:
        table: (T, 26) all the series, in the order of `COLUMNS`.
    """

    table: Array

    @classmethod
    def empty(cls, frames: int) -> "Movements":
        """Those of frames with no face."""
        return cls(np.full((frames, len(COLUMNS)), np.nan, np.float32))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, frames: Any) -> "Movements":
        return Movements(np.atleast_2d(self.table[frames]))

    def _series(self, names: tuple[str, ...]) -> dict[str, Array]:
        return {name: self.table[:, COLUMNS.index(name)] for name in names}

    @property
    def measures(self) -> dict[str, Array]:
        """Each of `MEASURES`: its change from neutral, in percent of the outer-eye distance."""
        return self._series(MEASURES)

    @property
    def pose(self) -> dict[str, Array]:
        """Yaw, pitch and roll, in degrees: see `head_pose`."""
        return self._series(ANGLES)

    @property
    def action_units(self) -> dict[str, Array]:
        """Each of `ACTION_UNITS`, from 0 to 5."""
        return self._series(ACTION_UNITS)

    @property
    def intensity(self) -> Array:
        """The points' root-mean-square distance from neutral, in the unit of `measures`."""
        return self.table[:, COLUMNS.index("intensity")]

    @property
    def asymmetry(self) -> Array:
        """How unlike the two sides' movements are, in the unit of `measures`."""
        return self.table[:, COLUMNS.index("asymmetry")]

    @property
    def blink(self) -> Array:
        """1 during a blink, else 0."""
        return self.table[:, _BLINK]

    @property
    def blinks(self) -> int:
        """The number of blinks."""
        seen = self.blink[~np.isnan(self.blink)]
        return int((np.diff(seen, prepend=0) > 0).sum())


class Faces(NamedTuple):
    """What is compared between N faces and their neutral ones.

    Attributes:
        points: (N, 18, 2) seen from the front.
        evidence: (N, E) see `gather_evidence`.
    """

    points: Array
    evidence: Array


def describe(tracks: Tracks, fitted: Fitted) -> Faces:
    """The faces in some frames of the tracks."""
    return Faces(PICK @ fitted.shapes, gather_evidence(tracks, fitted))


def _neutral_faces(neutrals: list[NeutralFace]) -> Iterator[tuple[int, Faces]]:
    """Each one's place in the list, and the median of its frames. Each tracks are fitted once."""
    places = defaultdict(list)
    for place, neutral in enumerate(neutrals):
        places[neutral.tracks].append(place)
    for tracks, own in places.items():
        usable = has_face(tracks)
        chosen = [np.atleast_1d(neutrals[place].frames) for place in own]
        if not all(usable[frames].any() for frames in chosen):
            raise InputError("a neutral face needs a frame that has a face")
        rows, parts = np.zeros(len(tracks), int), []
        for fitted in fit_tracks(tracks, np.unique(np.concatenate(chosen))):
            rows[fitted.frames] = sum(len(part.points) for part in parts) + np.arange(
                len(fitted.frames)
            )
            parts.append(describe(tracks, fitted))
        faces = [np.concatenate(values) for values in zip(*parts, strict=True)]
        for place, frames in zip(own, chosen, strict=True):
            at = rows[frames[usable[frames]]]
            yield place, Faces(*(np.median(values[at], 0) for values in faces))


def resting_faces(neutrals: list[NeutralFace]) -> Faces:
    """These neutral faces, and last the typical face, which stands in where there is none."""
    shape = typical_head().shapes[..., :2]
    typical = Faces(PICK @ shape, typical_evidence())
    faces = Faces(*(values.repeat(len(neutrals) + 1, 0) for values in typical))
    for place, face in _neutral_faces(neutrals):
        faces.points[place], faces.evidence[place] = face
    return faces


def compare(
    tracks: Tracks, fitted: Fitted, rest: Faces, own: NDArray[np.bool_]
) -> tuple[Array, Array]:
    """The rows (N, 26) of `Movements` for some frames, with no blink yet, and the lids' distance.

    Args:
        tracks: The clip.
        fitted: The heads in those frames.
        rest: Each frame's neutral face.
        own: (N,) whether that is the person's own and not the typical face.
    """
    faces = describe(tracks, fitted)
    eyes, mouth = (
        part.numpy()[fitted.frames] for part in (tracks.eyes_visible, tracks.mouth_visible)
    )
    intensity, asymmetry = intensity_and_asymmetry(faces.points - rest.points)
    lengths = sizes(faces.points)
    units = intensities(faces.evidence - rest.evidence, own, eyes, mouth)
    rows = np.column_stack(
        [intensity, lengths - sizes(rest.points), fitted.angles, units, 0 * intensity, asymmetry]
    )
    rows[~eyes[:, None] & _NEEDS_EYES | ~mouth[:, None] & _NEEDS_MOUTH] = np.nan
    return rows, lengths[:, _EYE_OPENING]


def measure(tracks: Tracks, neutrals: Mapping[int, NeutralFace]) -> Movements:
    """Measure the face in each frame against its shot's neutral face.

    Args:
        tracks: The clip's points, from any tool.
        neutrals: The neutral face of each shot. A shot with none is compared with a typical face.

    >>> from torchtrack.synthetic import make_clip
    >>> tracks = Tracks(make_clip("happiness", frames=10, size=(48, 64)).points)
    >>> smile = measure(tracks, {0: NeutralFace(tracks, [0])}).action_units["AU12"]
    >>> round(float(smile[0]), 3), bool(smile[-1] > 2)
    (0.0, True)
    """
    movements = Movements.empty(len(has_face(tracks)))
    shots, opening = tracks.shot.numpy(), np.zeros(len(tracks))
    named = np.array(sorted(neutrals), int)
    resting = resting_faces([neutrals[shot] for shot in named.tolist()])
    own = np.isin(shots, named)
    places: Frames = np.where(own, named.searchsorted(shots), -1)
    for fitted in fit_tracks(tracks):
        at = fitted.frames
        rest = Faces(*(values[places[at]] for values in resting))
        movements.table[at], opening[at] = compare(tracks, fitted, rest, own[at])
    seen = np.flatnonzero(~np.isnan(movements.blink))
    movements.blink[seen] = find_blinks(opening[seen], tracks.timestamps.numpy()[seen], shots[seen])
    return movements
