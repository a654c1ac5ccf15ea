"""Shots that never show the whole face, read from the appearance of the half that they do show."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from torchtrack.emotion.features import Array
from torchtrack.emotion.shipped import APPEARANCE_PATH, shipped_file
from torchtrack.emotion.timeline import Timeline, find_timelines
from torchtrack.face.appearance import half_basis
from torchtrack.svm import Svm
from torchtrack.tracks import Tracks

# The noise in each value of a half's HOG, as a share of the features' mean variance.
_NOISE = 0.1


@cache
def _filling(upper: bool) -> Array:
    """(D, D): a product gives the most probable features of a face, given only one half's."""
    variances = shipped_file(APPEARANCE_PATH).arrays["variances"]
    basis = half_basis(upper=upper)
    spread = basis * variances / variances.mean()
    return basis.T @ np.linalg.solve(spread @ basis.T + _NOISE * np.eye(len(basis)), spread)


def half_seen(tracks: Tracks, svm: Svm, read: NDArray[np.bool_]) -> Iterator[tuple[str, Timeline]]:
    """The visible part and the timeline of such shots, with the hidden half's appearance replaced.

    A mouth says enough. The eyes alone say little, and are read only in a photograph.

    Args:
        tracks: The clip.
        svm: The appearance model.
        read: (T,) whether each frame was read as a whole face.
    """
    shots = tracks.shot.numpy()
    unread = ~np.isin(shots, shots[read])
    if not (unread & tracks.success.numpy()).any():
        return
    numbers, lengths = np.unique(shots[tracks.success.numpy()], return_counts=True)
    photographs = np.isin(shots, numbers[lengths == 1])
    eyes, mouth, centre = tracks.eyes_visible.numpy(), tracks.mouth_visible.numpy(), svm.centre
    for part, shown in (("mouth", mouth), ("eyes", eyes & photographs)):
        for timeline in find_timelines(tracks, unread & shown).values():
            if timeline.appearance is not None:
                change = timeline.appearance - centre.numpy()
                timeline.appearance = change @ _filling(part == "eyes") + centre.numpy()
                yield part, timeline
