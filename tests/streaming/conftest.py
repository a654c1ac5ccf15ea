"""A stage on which the tests move photographs of real faces about."""

from typing import NamedTuple

import cv2
import numpy as np
import pytest

from torchtrack.face.finder import find_faces
from torchtrack.landmarks import as_complex, eye_distance, from_scheme


class Actor(NamedTuple):
    """A head, cut out of its photograph, with its points about their own mean."""

    image: np.ndarray
    centre: complex
    points: np.ndarray

    def draw(self, frame, place, size=70, turn=0):
        """Put the head at `place`, with its eye corners `size` apart. Returns its points."""
        factor = size / eye_distance(self.points) * np.exp(1j * np.radians(turn))
        origin = place - self.centre * factor
        matrix = np.array(
            [
                [factor.real, -factor.imag, origin.real],
                [factor.imag, factor.real, origin.imag],
            ]
        )
        image = cv2.GaussianBlur(self.image, (0, 0), 0.4 / min(abs(factor), 1))
        layer = cv2.warpAffine(image, matrix, frame.shape[1::-1])
        cover = layer[..., 3:] / np.float32(255)
        frame[:] = frame * (1 - cover) + layer[..., :3] * cover
        points = as_complex(self.points) * factor + place
        return np.stack([points.real, points.imag], 1)


@pytest.fixture(scope="session")
def actors(data):
    files = sorted((data / "london/neutral").glob("*.jpg"))[3::4]
    images = [cv2.imread(str(file))[..., ::-1].copy() for file in files]
    cast = []
    for image, meshes in zip(images, find_faces(images), strict=True):
        points = from_scheme(meshes[0], "mesh")[:, :2]
        middle = points.mean(0)
        head = np.zeros(image.shape[:2], np.uint8)
        cv2.ellipse(head, middle.astype(int), (135, 190), 0, 0, 360, 255, -1)
        cast.append(Actor(np.dstack([image, head]), complex(*middle), points - middle))
    return cast


@pytest.fixture(params=[0, 9, 17])
def actor(request, actors):
    return actors[request.param]


@pytest.fixture(scope="session")
def stage():
    def frames(count, size=(240, 320)):
        return np.full((count, *size, 3), (196, 200, 205), np.uint8)

    return frames


@pytest.fixture(scope="session")
def off():
    """Each frame's mean error, in percent of the eye distance; infinite where there is no face."""

    def errors(tracks, truth):
        gaps = np.linalg.norm(tracks.points.numpy() - truth, axis=-1).mean(-1)
        return np.nan_to_num(100 * gaps / eye_distance(np.asarray(truth)), nan=np.inf)

    return errors
