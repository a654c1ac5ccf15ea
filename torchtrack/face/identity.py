"""How alike two faces look. It tells a cut from a movement; it is not face recognition."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.face.finder import Face
from torchtrack.io.picture import Picture
from torchtrack.landmarks import as_complex

_SIDE = 128
_SPAN = np.linspace(-12, 12, 7, dtype=np.float32)
_PATCH = np.stack(np.meshgrid(_SPAN, _SPAN), -1).reshape(-1, 2)
_FINE, _COARSE = 0.7, 1.75


class Signature(NamedTuple):
    """How a face looks.

    Attributes:
        patches: The fine texture (N, K) around every fourth point of the mesh, as unit vectors.
        sharpness: That texture's strength, over the face's contrast.
    """

    patches: NDArray[np.float32]
    sharpness: float


def signature(picture: Picture, face: Face) -> Signature:
    """That of a face with a mesh."""
    assert face.mesh is not None
    image = face.region.cut(picture.pixels, _SIDE).astype(np.float32)
    detail = cv2.GaussianBlur(image, (0, 0), _FINE) - cv2.GaussianBlur(image, (0, 0), _COARSE)
    local = (as_complex(face.mesh[::4]) - face.region.centre) / face.region.axis * _SIDE
    places = np.stack([local.real, local.imag], 1, dtype=np.float32)[:, None] + (_SIDE - 1) / 2
    patches = cv2.remap(detail, places + _PATCH, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    patches -= patches.mean(1, keepdims=True)
    lengths = np.linalg.norm(patches, axis=1, keepdims=True) + 0.01
    contrast = image[_SIDE // 4 : -_SIDE // 4, _SIDE // 4 : -_SIDE // 4].std() + 1
    return Signature(patches / lengths, float(lengths.mean() / contrast))


def likeness(first: Signature, second: Signature) -> float:
    """Up to 1: the NCC that a quarter of the patches reach, so that most may be covered or move."""
    scores = np.einsum("nk,nk->n", first.patches, second.patches)
    return float(np.partition(scores, rank := 3 * len(scores) // 4)[rank])
