"""A face's appearance in one frame: the principal components of a small crop's HOG.

These features are stored in tracks and learnt by models, so they must never change under one
`VERSION`. Every sum is of whole numbers below 2**24, and so is exact in float32 in any order.
"""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from torchtrack.landmarks import NUM_POINTS
from torchtrack.ops.poses import fit_pose, similarity_fitter

VERSION = 1
SIZE = 62
NUM_FEATURES = 192
BASIS_PATH = Path(__file__).with_name("appearance.npz")
# The length of each stored component.
BASIS_LENGTH = 1024

# The crop's inner pixels lie in tiles, and a cell draws on the 4x4 tiles around its centre.
_TILE, _ROWS, _COLUMNS = 3, 10, 8
_ORIENTATIONS = 12
_STEEPEST = 127
# A cell's sum for a mean gradient of about half a grey level. Fainter texture is noise.
_FAINT = 1152
_HOG_UNIT = 512
_EYE_DISTANCE, _EYE_ROW = 36, 20
# The mean face of FER+, in percent of the outer-eye distance, from between the eyes.
_LEFT_HALF = ((-9, 51), (-19, 3), (-50, 0), (-34, 4), (-37, -4), (-16, -18), (-60, -15))
_MEAN_FACE = (
    *((side * x, y) for x, y in _LEFT_HALF for side in (1, -1)),
    *((0, 66), (0, 89), (-28, 74), (28, 74)),
)


@cache
def _fitter(device: torch.device) -> Tensor:
    shape = torch.tensor(_MEAN_FACE) * (_EYE_DISTANCE / 100)
    shape += torch.tensor([(SIZE - 1) / 2, _EYE_ROW])
    return similarity_fitter(shape[None], torch.ones(NUM_POINTS)).to(device)


def place(points: Tensor) -> Tensor:
    """The pose (N, 2, 3) of each face's crop, from its points (N, 18, 2) in square pixels."""
    return fit_pose(_fitter(points.device), points) if len(points) else points[:, :2, [0, 0, 0]]


@cache
def _votes(device: torch.device) -> Tensor:
    """For every gradient, its length shared between the two nearest orientations: (255², 12)."""
    steps = np.arange(-_STEEPEST, _STEEPEST + 1)
    gradients = (steps + 1j * steps[:, None]).reshape(-1, 1)
    directions = np.angle(gradients) / (2 * np.pi)
    nearest = (np.floor(directions * _ORIENTATIONS).astype(int) + np.arange(2)) % _ORIENTATIONS
    turns = directions - nearest / _ORIENTATIONS
    shares = (1 - _ORIENTATIONS * np.abs(turns - turns.round())).clip(0)
    votes = np.zeros((len(gradients), _ORIENTATIONS), np.float32)
    np.put_along_axis(votes, nearest, (4 * np.abs(gradients) * shares).round(), 1)
    return torch.from_numpy(votes).to(device)


@cache
def _pooling(cells: int, device: torch.device) -> Tensor:
    """Along one axis, each tile's weight (cells, 2 cells) in each cell: 1, 3, 3, 1."""
    offsets = 2 * torch.arange(2 * cells) - 4 * torch.arange(cells)[:, None] - 1
    return (4 - offsets.abs()).clamp(min=0).to(device, torch.float32)


def histograms(crops: Tensor) -> Tensor:
    """The HOG (N, 480) of uint8 crops (N, SIZE, SIZE), as whole numbers under 512.

    It has 10x8 cells of 12 signed orientations, each scaled by the contrast around it. The right
    half is mirrored and added to the left, so a face and its mirror image give the same.
    """
    margin = SIZE // 2 - _COLUMNS * _TILE - 1
    pixels = crops[:, :, margin:-margin].short()
    across = (pixels[:, 1:-1, 2:] - pixels[:, 1:-1, :-2]).clamp_(-_STEEPEST, _STEEPEST)
    down = (pixels[:, 2:, 1:-1] - pixels[:, :-2, 1:-1]).clamp_(-_STEEPEST, _STEEPEST)
    votes = _votes(crops.device)
    gradients = across.add_(down, alpha=2 * _STEEPEST + 1).int().add_(len(votes) // 2)
    bags = gradients.view(-1, _TILE, 2 * _COLUMNS, _TILE).transpose(1, 2).reshape(-1, _TILE**2)
    tiles = functional.embedding_bag(bags, votes, mode="sum")
    tiles = tiles.view(-1, 2 * _ROWS, 2 * _COLUMNS * _ORIENTATIONS)
    strips = (_pooling(_ROWS, crops.device) @ tiles).view(-1, _ROWS, 2 * _COLUMNS, _ORIENTATIONS)
    cells = strips.mT @ _pooling(_COLUMNS, crops.device).T
    contrast = functional.pad(cells.sum(2)[:, None], (1, 1, 1, 1), mode="replicate")[:, 0]
    contrast = contrast[:, 2:] + contrast[:, :-2] + 2 * contrast[:, 1:-1]
    contrast = contrast[..., 2:] + contrast[..., :-2] + 2 * contrast[..., 1:-1]
    cells = cells.div_(contrast[:, :, None] + 16 * _FAINT).sqrt_().mul_(_HOG_UNIT)
    left, right = cells.chunk(2, 3)
    mirrored = right.flip(2, 3).roll(_ORIENTATIONS // 2 + 1, 2)
    return (left + mirrored).round_().flatten(1)


@cache
def _basis(device: torch.device) -> tuple[Tensor, Tensor]:
    """The mean HOG (480,) and its components (480, D), both as whole numbers."""
    with np.load(BASIS_PATH) as file:
        mean, components = (torch.from_numpy(file[name]) for name in ("mean", "components"))
    return mean.to(device, torch.float32), components.to(device, torch.float32)


def half_basis(*, upper: bool) -> NDArray[np.float64]:
    """(240, D): a product gives the change in the HOG of one half of a crop from the features'."""
    components = _basis(torch.device("cpu"))[1].double() / BASIS_LENGTH
    return components.chunk(2)[0 if upper else 1].numpy()


def describe(crops: Tensor) -> Tensor:
    """The features (N, 192) of uint8 crops (N, SIZE, SIZE). A row does not depend on its batch.

    >>> describe(torch.zeros(2, SIZE, SIZE, dtype=torch.uint8)).shape
    torch.Size([2, 192])
    """
    mean, components = _basis(crops.device)
    return histograms(crops).sub_(mean) @ components / (BASIS_LENGTH * _HOG_UNIT)
