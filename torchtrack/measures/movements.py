"""`measure`: everything that is measured of a face in each frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from torchtrack.landmarks import NUM_POINTS, eye_distance
from torchtrack.measures.action_units import ACTION_UNITS, UPPER_FACE, intensities
from torchtrack.measures.blinks import find_blinks, lid_distance
from torchtrack.measures.distances import MEASURES, OF_EYES, intensity_and_asymmetry, sizes
from torchtrack.measures.evidence import EVIDENCE
from torchtrack.measures.faces import Faces, describe_frames, resting_faces
from torchtrack.measures.heads import has_face, in_eye_distances
from torchtrack.measures.rotations import ANGLES, Array
from torchtrack.measures.series import Flags, chunks, shot_clock, steady_angles
from torchtrack.tracks import NeutralFace, Tracks

COLUMNS = ("intensity", *MEASURES, *ANGLES, *ACTION_UNITS, "blink", "asymmetry")
_BLINK, _YAW = COLUMNS.index("blink"), COLUMNS.index("yaw")
_NEEDS_EYES = np.isin(COLUMNS, ("intensity", *OF_EYES, *UPPER_FACE, "blink", "asymmetry"))
_NEEDS_MOUTH = ~np.isin(COLUMNS, (*OF_EYES, *ANGLES, *UPPER_FACE, "blink"))


@dataclass(frozen=True, eq=False)
class Movements:
    """What was measured in T frames. `movements[30:60]` gives some of them.

    Each series is (T,) float32, and NaN where there is no face or its part is not visible.

    Attributes:
        table: (T, 26) all the series, in the order of `COLUMNS`.
        frontal: (T, 18, 2) the points with the pose removed: see `frontal_points`.
    """

    table: Array
    frontal: Array

    @classmethod
    def empty(cls, frames: int) -> "Movements":
        """Those of frames with no face."""
        shapes = (frames, len(COLUMNS)), (frames, NUM_POINTS, 2)
        return cls(*(np.full(shape, np.nan, np.float32) for shape in shapes))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, frames: Any) -> "Movements":
        chosen = np.atleast_1d(np.arange(len(self))[frames])
        return Movements(self.table[chosen], self.frontal[chosen])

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
    def angles(self) -> Array:
        """The same, as one array (T, 3)."""
        return self.table[:, _YAW : _YAW + len(ANGLES)]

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


def compare(
    faces: Faces, rest: Faces, own: Flags, eyes: Flags, mouth: Flags
) -> tuple[Movements, Array]:
    """The movements of N faces, with no blink and unsteadied angles, and their lids' distance.

    Args:
        faces: The faces.
        rest: Each one's neutral face.
        own: (N,) whether that is the person's own, and not the typical face.
        eyes: (N,) whether the eyes are visible.
        mouth: (N,) whether the mouth is.
    """
    # The face's own eye corners are a poor ruler: they shift as it squints or turns.
    scale = 100 / eye_distance(rest.points)[:, None, None]
    points, resting = faces.points * scale, rest.points * scale
    change = faces.evidence - rest.evidence
    intensity, asymmetry = intensity_and_asymmetry(
        points - resting, change[:, EVIDENCE.index("yaw")]
    )
    units = intensities(change, own, eyes, mouth)
    blocks = intensity, sizes(points) - sizes(resting), faces.angles, units
    table = np.column_stack([*blocks, np.zeros(len(points)), asymmetry]).astype(np.float32)
    table[~eyes[:, None] & _NEEDS_EYES | ~mouth[:, None] & _NEEDS_MOUTH] = np.nan
    frontal = in_eye_distances(faces.points).astype(np.float32)
    return Movements(table, frontal), lid_distance(points)


def measure(tracks: Tracks, neutrals: Mapping[int, NeutralFace]) -> Movements:
    """Measure the face in each frame against its shot's neutral face.

    Args:
        tracks: The clip's points, from any tool.
        neutrals: The neutral face of each shot. A shot with none is compared with a typical face.

    >>> from torchtrack.synthetic import make_clip
    >>> tracks = Tracks(make_clip("happiness", frames=10, size=(48, 64)).points)
    >>> smile = measure(tracks, {0: NeutralFace(tracks, [0])}).action_units["AU12"]
    >>> round(float(smile[0]), 1), bool(smile[-1] > 2)
    (0.0, True)
    """
    usable, faces = has_face(tracks), describe_frames(tracks)
    shots, named = tracks.shot.numpy(), np.array(sorted(neutrals), int)
    resting = resting_faces([neutrals[shot] for shot in named.tolist()], {tracks: faces})
    own = np.isin(shots, named)
    places = np.where(own, named.searchsorted(shots), -1)
    flags = own, tracks.eyes_visible.numpy(), tracks.mouth_visible.numpy()
    movements, opening = Movements.empty(len(tracks)), np.zeros(len(tracks))
    for at in chunks(np.flatnonzero(usable)):
        some, opening[at] = compare(
            faces.at(at), resting.at(places[at]), *(each[at] for each in flags)
        )
        movements.table[at], movements.frontal[at] = some.table, some.frontal
    steady_angles(tracks, movements.angles)
    seen = ~np.isnan(movements.blink)
    movements.blink[seen] = find_blinks(opening[seen], shot_clock(tracks, seen))
    return movements
