"""How alike two faces look. It tells a cut from a movement; it is not face recognition."""

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.face.finder import Face
from torchtrack.io.picture import Picture
from torchtrack.landmarks import as_complex

# The fine texture (N, K) around every fourth point of the mesh, as vectors of length 1 or less.
Signature = NDArray[np.float32]

_SIDE = 128
_SPAN = np.linspace(-12, 12, 7, dtype=np.float32)
_PATCH = np.stack(np.meshgrid(_SPAN, _SPAN), -1).reshape(-1, 2)
_FINE, _COARSE = 0.7, 1.75


def signature(picture: Picture, face: Face) -> Signature:
    """How a face that has a mesh looks."""
    assert face.mesh is not None
    image = face.region.cut(picture.pixels, _SIDE).astype(np.float32)
    detail = cv2.GaussianBlur(image, (0, 0), _FINE) - cv2.GaussianBlur(image, (0, 0), _COARSE)
    local = (as_complex(face.mesh[::4]) - face.region.centre) / face.region.axis * _SIDE
    places = np.stack([local.real, local.imag], 1, dtype=np.float32)[:, None] + (_SIDE - 1) / 2
    patches = cv2.remap(detail, places + _PATCH, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    patches -= patches.mean(1, keepdims=True)
    return patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 0.01)


def likeness(first: Signature, second: Signature) -> float:
    """Up to 1: the NCC that a quarter of the patches reach, so that most may be covered or move."""
    scores = np.einsum("nk,nk->n", first, second)
    return float(np.partition(scores, rank := 3 * len(scores) // 4)[rank])
