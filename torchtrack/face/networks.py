"""MediaPipe's face detector and face mesh, run in batches for many clips at once.

Looking at a frame takes a few network calls that depend on each other. Each such job is written as
a generator that yields its requests, and `run_tasks` batches the requests of all the clips.
"""

from collections.abc import Generator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.face.crop import Image, Region
from torchtrack.face.tflite import Network
from torchtrack.face.weights import DETECTOR, MESH, read_network
from torchtrack.landmarks import from_scheme

T = TypeVar("T")
Task = Generator[tuple[str, list[Image]], NDArray[np.float32], T]

_DETECTOR_SIZE, MESH_SIZE = 128, 192
_DARKEST_INPUT = {DETECTOR: -1.0, MESH: 0.0}
_FACE_MARGIN = 1.5
_ANCHOR_CENTRES = np.concatenate(
    [
        ((np.arange(cells) + 0.5) + 1j * (np.arange(cells)[:, None] + 0.5)).repeat(boxes) / cells
        for cells, boxes in ((16, 2), (8, 6))
    ]
) - (0.5 + 0.5j)


class Sighting(NamedTuple):
    """A face as the mesh network saw it.

    Attributes:
        mesh: Its 468 landmarks (468, 2) in the frame.
        image: The crop that the network was given.
        local: The landmarks in that crop.
    """

    mesh: NDArray[np.float64]
    image: Image
    local: NDArray[np.float32]

    @property
    def points(self) -> NDArray[np.floating]:
        """The 18 points."""
        return from_scheme(self.mesh, "mesh")

    @property
    def region(self) -> Region:
        """The region in which the network would best see this face."""
        mesh = self.mesh[:, 0] + 1j * self.mesh[:, 1]
        turn = np.exp(1j * np.angle(mesh[263] - mesh[33]))
        level = mesh / turn
        low = complex(level.real.min(), level.imag.min())
        high = complex(level.real.max(), level.imag.max())
        side = max((high - low).real, (high - low).imag) * _FACE_MARGIN
        return Region((low + high) / 2 * turn, side * turn)


@cache
def _network(name: str, device: torch.device) -> Network:
    return Network(read_network(name), device, (0, 1))


def warm_up(device: torch.device) -> None:
    """Load both networks and run them once, so that no later frame pays for that."""
    for name, size in ((DETECTOR, _DETECTOR_SIZE), (MESH, MESH_SIZE)):
        _infer(name, [np.zeros((size, size), np.uint8)], device)


@torch.inference_mode()
def _infer(name: str, images: list[Image], device: torch.device) -> NDArray[np.float32]:
    darkest = _DARKEST_INPUT[name]
    grey = torch.from_numpy(np.stack(images)).to(device)
    outputs = []
    for chunk in grey.split(8 if device.type == "cpu" else 256):
        scaled = chunk.float().mul_((1 - darkest) / 255).add_(darkest)
        colour = scaled[..., None].expand(-1, -1, -1, 3).contiguous().permute(0, 3, 1, 2)
        outputs.append(torch.cat([each.flatten(1) for each in _network(name, device)(colour)], 1))
    return torch.cat(outputs).cpu().numpy()


def run_tasks(tasks: Sequence[Task[T]], device: torch.device) -> list[T]:
    """Run the tasks to their ends, in step, and return their results."""
    results: list[Any] = [None] * len(tasks)
    answers: dict[int, Any] = dict.fromkeys(range(len(tasks)))
    while answers:
        requests: dict[str, dict[int, list[Image]]] = {}
        for index, answer in answers.items():
            try:
                name, images = tasks[index].send(answer)
                requests.setdefault(name, {})[index] = images
            except StopIteration as end:
                results[index] = end.value
        answers = {}
        for name, asked in requests.items():
            outputs = _infer(name, [image for images in asked.values() for image in images], device)
            ends = np.cumsum([len(images) for images in asked.values()])
            answers.update(zip(asked, np.split(outputs, ends[:-1]), strict=True))
    return results


def _stretched(frame: Image, region: Region, size: int) -> Image:
    """A crop with full contrast, so that dim recordings and video levels look alike."""
    crop = region.cut(frame, size)
    cv2.normalize(crop, crop, 0, 255, cv2.NORM_MINMAX)
    return crop


def detect(frame: Image, tiles: Sequence[Region]) -> Task[list[Region]]:
    """The regions of the faces that the detector finds in these tiles, the largest first."""
    outputs = yield DETECTOR, [_stretched(frame, tile, _DETECTOR_SIZE) for tile in tiles]
    scored = []
    for tile, output in zip(tiles, outputs, strict=True):
        boxes, logits = np.split(output, [16 * len(_ANCHOR_CENTRES)])
        boxes = boxes.view(np.complex64).reshape(-1, 8) / _DETECTOR_SIZE
        for anchor in np.flatnonzero(logits > 0):
            offset, extent, left_eye, right_eye = boxes[anchor, :4].tolist()
            turn = np.exp(1j * np.angle(right_eye - left_eye))
            centre = tile.centre + (_ANCHOR_CENTRES[anchor] + offset) * tile.axis
            axis = extent.real * _FACE_MARGIN * turn * tile.axis
            scored.append((logits[anchor], Region(centre, axis)))
    faces: list[Region] = []
    for _, region in sorted(scored, key=lambda pair: -pair[0]):
        if not any(region.overlaps(face) for face in faces):
            faces.append(region)
    return sorted(faces, key=lambda face: -abs(face.axis))


def inspect(frame: Image, region: Region) -> Task[Sighting | None]:
    """The face in a region, if the mesh network sees one there."""
    image = _stretched(frame, region, MESH_SIZE)
    (output,) = yield MESH, [image]
    if not output[-1] > 0:  # the log odds of a face
        return None
    local = output[:-1].reshape(-1, 3)[:, :2] - 0.5
    pose = region.pose(MESH_SIZE)
    return Sighting(local @ pose[:, :2].T + pose[:, 2], image, local)
