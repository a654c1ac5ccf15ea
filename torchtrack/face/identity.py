"""Telling the people in one recording apart by their looks. This is not face recognition."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.face.networks import Sighting

_SPAN = np.linspace(-12, 12, 7, dtype=np.float32)
_PATCH = np.stack(np.meshgrid(_SPAN, _SPAN), -1).reshape(-1, 2)
_OUTLINE_SIDE = 12
# The outline's share of the likeness. What it can cost is limited, since people change places.
_OUTLINE_WEIGHT, _MOST_COST = 0.45, 0.15
_MOST_VIEWS = 16
_NEW_VIEW = 0.85


class Signature(NamedTuple):
    """One view of a person, as unit vectors.

    Attributes:
        texture: Around the mesh's points, which follow pose and expression.
        outline: A coarse picture of the head, with its hair, collar and background.
    """

    texture: NDArray[np.float32]
    outline: NDArray[np.float32]

    def likeness(self, other: "Signature") -> float:
        """Up to 1."""
        texture, outline = float(self.texture @ other.texture), float(self.outline @ other.outline)
        return texture + max(_OUTLINE_WEIGHT * (outline - texture), -_MOST_COST)


def _unit(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return values.ravel() / max(float(np.linalg.norm(values)), 1e-6)


def signature(face: Sighting) -> Signature:
    """How the face looks."""
    smooth = cv2.GaussianBlur(face.image, (0, 0), 1.5)
    positions = face.local[::4, None] + _PATCH
    patches = cv2.remap(smooth, positions, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    patches = patches - patches.mean(1, keepdims=True, dtype=np.float32)
    patches /= np.linalg.norm(patches, axis=1, keepdims=True) + len(_SPAN)
    coarse = cv2.resize(face.image, (_OUTLINE_SIDE, _OUTLINE_SIDE), interpolation=cv2.INTER_AREA)
    return Signature(_unit(patches), _unit(coarse - coarse.mean(dtype=np.float32)))


class Gallery:
    """The first view that was added, and the latest that differed from the rest."""

    def __init__(self) -> None:
        self._views: list[Signature] = []

    def likeness(self, view: Signature) -> float:
        """How well the best view matches, up to 1; -1 if there is none."""
        return max(map(view.likeness, self._views), default=-1.0)

    def add(self, view: Signature) -> None:
        """Remember a view, unless a very similar one is known."""
        if self.likeness(view) < _NEW_VIEW:
            self._views.append(view)
        if len(self._views) > _MOST_VIEWS:
            del self._views[1]
