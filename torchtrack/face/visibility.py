"""Whether a face's eyes and mouth can be seen: inside the frame, and with nothing over them.

The landmark network draws lips on a mask, so its mesh only says where to look. An SVM for the eyes
and one for the mouth judge the gradients there. `experiments.models.fit_visibility` fits them.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.face.crop import Region
from torchtrack.io.picture import Picture
from torchtrack.svm import Svm, load_model

Floats = NDArray[np.floating]

PRETRAINED = Path(__file__).with_name("visibility.npz")
# The mesh's outlines of the three parts: the left eye, the right eye as its mirror, and the lips.
OUTLINES = np.array(
    [
        [33, 160, 159, 158, 133, 153, 145, 144],
        [263, 387, 386, 385, 362, 380, 374, 373],
        [61, 39, 0, 269, 291, 405, 17, 181],
    ]
)
_SURROUNDINGS = np.array(
    [
        [70, 105, 107, 168, 117, 119, 35, 245],
        [300, 334, 336, 168, 346, 348, 265, 465],
        [13, 14, 2, 205, 425, 199, 214, 434],
    ]
)
# The landmarks that place each part's patch.
LANDMARKS = np.hstack([OUTLINES, _SURROUNDINGS])
# In pixels: the face's crop, which is two eye distances wide, a part's patch, and a patch's cell.
_CROP, _CELL = 64, 4
PATCH_HEIGHT, PATCH_WIDTH = 4 * _CELL + 2, 6 * _CELL + 2
# Beyond this sine of the head's turn, the nose may hide the far eye, which then does not count.
_TURNED = 0.5


def _pooling() -> NDArray[np.float32]:
    """Each pixel's weight in each cell of a patch. Whole numbers keep the sums exact."""

    def along(length: int) -> Floats:
        centres = np.arange(1, length - 1).reshape(-1, _CELL).mean(1)
        weights = 2 * (_CELL - abs(np.arange(length)[:, None] - centres)).clip(0)
        weights[[0, -1]] = 0  # the border only lends its gradient
        return weights

    return np.kron(along(PATCH_HEIGHT), along(PATCH_WIDTH)).astype(np.float32)


_POOLING = _pooling()


def _cut_patches(pictures: Sequence[Picture], meshes: Floats, grids: Floats) -> Floats:
    """The three parts' flattened patches (N, 3, pixels)."""
    flat, span = meshes[..., 0] + 1j * meshes[..., 1], meshes[:, 263] - meshes[:, 33]
    axes = np.exp(1j * np.angle(flat[:, 263] - flat[:, 33])) * 2 * np.linalg.norm(span, axis=1)
    centres = (flat[:, 33] + flat[:, 263] + flat[:, 105] / 2 + flat[:, 334] / 2) / 5
    centres += (flat[:, 17] + flat[:, 199]) / 5
    patches = []
    for picture, own, centre, axis in zip(pictures, flat, centres, axes, strict=True):
        region = Region(complex(centre), complex(axis) or 1)
        marks = (own[LANDMARKS] - region.centre) * (_CROP / region.axis) + (_CROP - 1) * (
            0.5 + 0.5j
        )
        places = grids @ marks.astype(np.complex64, order="C")[..., None].view(np.float32)
        crop = region.cut(picture.pixels, _CROP)
        patches.append(cv2.remap(crop, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))  # type: ignore[call-overload]
    return np.array(patches, np.float32)


def describe(pictures: Sequence[Picture], meshes: Floats, grids: Floats) -> Floats:
    """The features (N, 3, 194) of each part: its gradients, its brightness and its contrast.

    `grids` (3, pixels, 16) give the places of a patch's pixels as sums of its `LANDMARKS`.
    """
    patches, row = _cut_patches(pictures, meshes, grids), PATCH_WIDTH
    across = patches[..., row + 1 : 1 - row] - patches[..., row - 1 : -1 - row]
    down = patches[..., 2 * row :] - patches[..., : -2 * row]
    gradients = np.stack([across, down, across + down, across - down], 2).reshape(-1, down.shape[2])
    signed, whole = (each @ _POOLING[row:-row] for each in (gradients, abs(gradients)))
    cells = np.stack([whole + signed, whole - signed], 1).reshape(len(patches), 3, 4, -1)
    cells[:, :, 2:] *= 0.5**0.5
    brightness = patches.mean(2, keepdims=True) + 4
    light = brightness.mean(1, keepdims=True)
    cells = cells.reshape(len(patches), 3, -1) / (light * 2 * _POOLING.sum(0).max())
    contrast = cells.mean(2, keepdims=True) + 0.003
    # Against the whole face's contrast too, so that a plain cover stays plain.
    usual = 0.3 * contrast + 0.7 * contrast.mean(1, keepdims=True)
    return np.concatenate(
        [np.sqrt(cells / usual + 0.03), 3 * brightness / light, np.log(contrast)], 2
    )


def is_averted(meshes: Floats) -> NDArray[np.bool_]:
    """For each eye (N, 2), whether the head has turned it far from the camera."""
    span = meshes[:, 263] - meshes[:, 33]
    return span[:, 2:] * [-1, 1] > _TURNED * np.linalg.norm(span, axis=1, keepdims=True)


@cache
def _model(device: torch.device | str) -> tuple[Svm, Svm, Floats]:
    """The SVMs are in float64, so that rounding their result hides how it was batched."""
    model = load_model(PRETRAINED, kind="visibility")
    eye, mouth = (model.svms[part].to(device, torch.float64) for part in ("eyes", "mouth"))
    return eye, mouth, model.arrays["grids"]


def _uncovered(pictures: Sequence[Picture], meshes: Floats, device: torch.device | str) -> Floats:
    """The probability (N, 3) that nothing is over each part."""
    eye, mouth, grids = _model(device)
    features = describe(pictures, meshes, grids).astype(np.float64)
    parts = (eye, features[:, :2].reshape(-1, features.shape[2])), (mouth, features[:, 2])
    against = [svm.log_odds(torch.from_numpy(rows).to(device)).cpu().numpy() for svm, rows in parts]
    chances = 1 / (1 + np.exp(np.hstack([each.reshape(len(meshes), -1) for each in against])))
    chances[:, :2][is_averted(meshes)] = 1
    return chances


def _in_frame(pictures: Sequence[Picture], meshes: Floats) -> Floats:
    """For each part (N, 3): 1 inside the frame, and 0.5 where a third of it is outside."""
    outlines = meshes[:, OUTLINES, :2]
    low, high = outlines.min(2), outlines.max(2)
    ends = np.array([picture.size[::-1] for picture in pictures])[:, None] - 0.5
    inside = (np.minimum(high, ends) - np.maximum(low, -0.5) + 1e-3) / (high - low + 1e-3)
    return np.clip(inside.clip(0, 1).prod(-1) * 3 - 1.5, 0, 1)


@torch.inference_mode()
def visible_parts(
    pictures: Sequence[Picture], meshes: Floats, device: torch.device | str = "cpu"
) -> NDArray[np.float32]:
    """The probabilities (N, 2) that both eyes, and the mouth, of meshes (N, 468, 3) are visible."""
    if not len(pictures):
        return np.empty((0, 2), np.float32)
    parts = np.minimum(_in_frame(pictures, meshes), _uncovered(pictures, meshes, device))
    return np.stack([parts[:, :2].min(1), parts[:, 2]], 1).astype(np.float32)
