"""Tracking the recordings that show people at rest, and finding a clip's person in one."""

from dataclasses import replace
from typing import Any

import numpy as np

from torchtrack.analysis.sources import Source, identity
from torchtrack.analysis.tracking import Excerpt, Faces, track_recordings
from torchtrack.config import PointConfig
from torchtrack.errors import InputError
from torchtrack.landmarks import eye_distance
from torchtrack.tracks import Tracks

_KEPT = 64
# Within this many outer-eye distances, a face in the baseline sits where the clip's does.
_SAME_PLACE = 1.5


class Baselines:
    """Tracks each baseline when a clip first needs it, and keeps those used last."""

    def __init__(self, config: PointConfig) -> None:
        self._config = replace(config, face="all")
        self._kept: dict[object, Faces | InputError] = {}

    def find(self, baseline: Any, person: Excerpt, *, is_one_of_many: bool) -> Tracks | None:
        """The person's tracks in the baseline: the face in the same place, if there is one.

        Otherwise it is the baseline's only face or the one with the same number. One of many
        people who are all being analysed then has None, since that may be anybody.
        """
        if isinstance(baseline, Tracks):
            faces: Faces | InputError = {0: baseline}
        else:
            faces = self._track(baseline)
        if isinstance(faces, InputError):
            raise InputError(f"its baseline cannot be read: {faces}")
        seen = {number: tracks for number, tracks in faces.items() if tracks.success.any()}
        if not seen:
            raise InputError("no face was found in its baseline")
        nearest = min(seen.values(), key=lambda tracks: _distance(tracks, person.whole))
        if _distance(nearest, person.whole) < _SAME_PLACE:
            return nearest
        if is_one_of_many:
            return None
        if len(seen) > 1 and person.face not in seen:
            raise InputError(f"its baseline has {len(seen)} faces, and so no face {person.face}")
        return seen.get(person.face, nearest)

    def _track(self, baseline: Any) -> Faces | InputError:
        key = identity(baseline)
        if key not in self._kept:
            [(_, self._kept[key])] = track_recordings(self._config, [(0, Source("", baseline))])
        self._kept[key] = self._kept.pop(key)
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]
        return self._kept[key]


def _distance(one: Tracks, other: Tracks) -> float:
    """Between two faces' median places, in outer-eye distances."""
    first, second = (np.median(each.points[each.success].numpy(), 0) for each in (one, other))
    return float(np.linalg.norm((first - second).mean(0)) / eye_distance(second))
