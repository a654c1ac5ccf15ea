"""Telling the people in one recording apart by their looks. This is not face recognition."""

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.face.networks import Sighting

_SPAN = np.linspace(-12, 12, 7, dtype=np.float32)
_PATCH = np.stack(np.meshgrid(_SPAN, _SPAN), -1).reshape(-1, 2)
_MOST_VIEWS = 16
_NEW_VIEW = 0.85

Signature = NDArray[np.float32]


def signature(face: Sighting) -> Signature:
    """The textures around the mesh's points, which follow pose and expression, as a unit vector."""
    smooth = cv2.GaussianBlur(face.image, (0, 0), 1.5)
    positions = face.local[::4, None] + _PATCH
    patches = cv2.remap(smooth, positions, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    patches = patches - patches.mean(1, keepdims=True, dtype=np.float32)
    patches /= np.linalg.norm(patches, axis=1, keepdims=True) + len(_SPAN)
    return patches.ravel() / max(np.linalg.norm(patches), 1e-6)


class Gallery:
    """The first view that was added, and the latest that differed from the rest."""

    def __init__(self) -> None:
        self._views: list[Signature] = []

    def likeness(self, view: Signature) -> float:
        """How well the best view matches, up to 1; -1 if there is none."""
        return max((float(known @ view) for known in self._views), default=-1.0)

    def add(self, view: Signature) -> None:
        """Remember a view, unless a very similar one is known."""
        if self.likeness(view) < _NEW_VIEW:
            self._views.append(view)
        if len(self._views) > _MOST_VIEWS:
            del self._views[1]
