"""MediaPipe's two face detectors and its refined mesh, as jobs that take views in batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchtrack.face.attention import CropMatrices, sample_crops
from torchtrack.face.crop import Region, cut_colour
from torchtrack.face.graph import Graph
from torchtrack.face.layers import TorchNetwork
from torchtrack.face.litert import LiteRtNetwork
from torchtrack.face.weights import DETECTOR, FAR_DETECTOR, REFINED_MESH, read_network
from torchtrack.io.picture import Picture
from torchtrack.tasks import split_evenly

Mesh = NDArray[np.float32]
Network = Callable[..., list[Tensor]]
# A face's region is this much larger than the face.
MARGIN = 1.5
# The middle of a crop in the mesh's coordinates, where mirrored crops give mirrored meshes.
_MESH_CENTRE = 95.75
_BATCH = {"cpu": 6}
# Tensors of the refined mesh: a map of features, the first mesh and its log odds; then, for the
# lips and each eye, the matrix of a crop of that map, the crop, and the landmarks found in it.
_FEATURES, _COARSE, _LOG_ODDS = 35, 186, 710
_MATRICES, _CLOSE_UPS, _CLOSER = (196, 197, 198), (199, 200, 201), (684, 687, 693)


class Look(NamedTuple):
    """What a network is shown."""

    picture: Picture
    region: Region


def _load(contents: bytes, device: torch.device) -> Network:
    return LiteRtNetwork(contents) if device.type == "cpu" else TorchNetwork(contents, device)


class _Inference(ABC):
    """A network, read from its file on first use."""

    size: int
    grain = 2  # the fewest looks that are worth a thread

    def __init__(self, device: torch.device) -> None:
        self._device = device

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """A row of results for each of the uint8 images (B, S, S, 3)."""

    def _rows(self, looks: list[Look]) -> Iterator[NDArray[np.float32]]:
        for batch in split_evenly(looks, _BATCH.get(self._device.type, 256)):
            images = torch.from_numpy(np.stack([cut_colour(*look, self.size) for look in batch]))
            with torch.inference_mode():
                rows = self.forward(images.to(self._device, non_blocking=True))
            yield from rows.cpu().numpy()


class MeshNetwork(_Inference):
    """Gives each look's mesh (468, 3) in the picture's pixels, and the log odds of a face there."""

    size = 192
    patience = 1

    @cached_property
    def network(self) -> tuple[Network, CropMatrices, Network]:
        """The whole face's layers; where to look closer; and the layers for the lips and eyes."""
        graph = Graph(read_network(REFINED_MESH))
        return (
            _load(graph.between([0], [_FEATURES, _COARSE, _LOG_ODDS]), self._device),
            CropMatrices(list(map(graph.custom_options, _MATRICES)), self._device),
            _load(graph.between(_CLOSE_UPS, _CLOSER), self._device),
        )

    def __call__(self, looks: list[Look]) -> list[tuple[Mesh, float]]:
        return [
            (self._placed(row[1:].reshape(-1, 3), look.region), float(row[0]))
            for look, row in zip(looks, self._rows(looks), strict=True)
        ]

    def forward(self, images: Tensor) -> Tensor:
        whole, framing, parts = self.network
        features, coarse, log_odds = whole(images.float().mul_(1 / 255))
        mesh = coarse.reshape(len(images), -1, 3)
        matrices = framing(mesh)
        closer = parts(*sample_crops(features, matrices / self.size, framing.side).unbind(1))
        mesh[..., :2].index_copy_(1, framing.replaced, framing.place(closer, matrices))
        return torch.cat([log_odds.flatten(1), mesh.flatten(1)], 1)

    def _placed(self, local: Mesh, region: Region) -> Mesh:
        step = region.axis / self.size
        flat = (local[:, 0] + 1j * local[:, 1] - _MESH_CENTRE * (1 + 1j)) * step + region.centre
        return np.stack([flat.real, flat.imag, local[:, 2] * abs(step)], 1, dtype=np.float32)


class Detector(_Inference):
    """Gives the regions of the faces in each look, the surest first."""

    def __init__(
        self, name: str, size: int, grids: list[tuple[int, int]], device: torch.device
    ) -> None:
        """`grids` holds each grid's cells along a side, and the boxes that a cell proposes."""
        super().__init__(device)
        self.name, self.size = name, size
        steps = [((np.arange(cells) + 0.5) / cells - 0.5, boxes) for cells, boxes in grids]
        self._centres = np.concatenate([(x + 1j * x[:, None]).repeat(boxes) for x, boxes in steps])

    @cached_property
    def network(self) -> Network:
        return _load(read_network(self.name), self._device)

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.network(images.float().mul_(2 / 255).sub_(1))
        return torch.cat([each.flatten(1) for each in outputs], 1)

    def __call__(self, looks: list[Look]) -> list[list[Region]]:
        rows = zip(looks, self._rows(looks), strict=True)
        return [list(self._regions(row, look.region)) for look, row in rows]

    def _regions(self, row: NDArray[np.float32], view: Region) -> Iterator[Region]:
        boxes, log_odds = np.split(row, [16 * len(self._centres)])
        found = np.flatnonzero(log_odds > 0)
        found = found[np.argsort(-log_odds[found], kind="stable")]
        offset, extent, left, right = boxes.view(np.complex64).reshape(-1, 8)[found, :4].T
        centres = view.centre + (self._centres[found] + offset / self.size) * view.axis
        axes = extent.real * np.exp(1j * np.angle(right - left)) * (MARGIN * view.axis / self.size)
        left_over = np.ones(len(found), bool)
        while left_over.any():  # the boxes of one face are averaged
            surest = left_over.argmax()
            same = left_over & (abs(centres - centres[surest]) <= 0.3 * abs(axes[surest]))
            yield Region(complex(centres[same].mean()), complex(axes[same].mean()))
            left_over &= ~same


class Networks(NamedTuple):
    """The mesh, and the detectors for faces above about 10% and 4% of a look's width."""

    mesh: MeshNetwork
    near: Detector
    far: Detector


@cache
def networks(device: torch.device) -> Networks:
    """The networks on a device. Their files are read, or fetched, when they first run."""
    return Networks(
        MeshNetwork(device),
        Detector(DETECTOR, 128, [(16, 2), (8, 6)], device),
        Detector(FAR_DETECTOR, 192, [(48, 1)], device),
    )
