import cv2
import numpy as np
import pytest

from torchtrack.face.finder import find_faces, fit_meshes
from torchtrack.face.visibility import visible_parts
from torchtrack.io.picture import Picture


@pytest.fixture(scope="module")
def faces(data):
    """People who are not in the fit: neutral, laughing, turned and lit from the side."""
    files = [next(data.glob(f"imm/{n:02}-{n % 5 + 1}?.jpg")) for n in range(1, 16)]
    images = [cv2.imread(str(file), cv2.IMREAD_COLOR_RGB) for file in files]
    return images, [own[0] for own in find_faces(images)]


def visible(images, rough):
    pairs = zip(images, fit_meshes(images, rough), strict=True)
    images, meshes = zip(*(pair for pair in pairs if pair[1] is not None), strict=True)
    assert len(images) > 0.7 * len(rough)
    return visible_parts([Picture(image) for image in images], np.array(meshes)) >= 0.5


@pytest.mark.parametrize(
    "filmed",
    [
        lambda image: image,
        lambda image: image[..., 1] // 5,
        lambda image: cv2.GaussianBlur(image, (0, 0), 4),
    ],
)
def test_bare_faces_are_visible(faces, filmed):
    assert visible([filmed(image) for image in faces[0]], faces[1]).all()


def test_small_and_sideways_faces_are_visible(faces):
    small = [cv2.resize(image, (80, 60), interpolation=cv2.INTER_AREA) for image in faces[0]]
    assert visible(small, [mesh / 8 for mesh in faces[1]]).all()
    turned = [np.ascontiguousarray(np.rot90(image)) for image in faces[0]]
    assert visible(turned, [m[:, [1, 0, 2]] * [1, -1, 1] + [0, 639, 0] for m in faces[1]]).all()


@pytest.mark.parametrize("colour", [(20, 20, 20), (150, 190, 220), (150, 110, 90)])
def test_a_mask_hides_the_mouth_alone(faces, colour):
    masked = [
        cv2.fillPoly(image.copy(), [cv2.convexHull(np.int32(m[m[:, 1] > m[5, 1], :2]))], colour)
        for image, m in zip(*faces, strict=True)
    ]
    eyes, mouth = visible(masked, faces[1]).T
    assert eyes.all()
    assert not mouth.any()


@pytest.mark.parametrize("colour", [(20, 20, 20), (150, 110, 90)])
def test_a_blindfold_hides_the_eyes_alone(faces, colour):
    covered = [
        cv2.line(image.copy(), *mesh[[33, 263], :2].astype(int).tolist(), colour, 44)
        for image, mesh in zip(*faces, strict=True)
    ]
    eyes, mouth = visible(covered, faces[1]).T
    assert not eyes.any()
    assert mouth.all()


@pytest.mark.parametrize(("landmark", "shift", "expected"), [(17, 6, True), (0, 2, False)])
def test_the_frames_edge_hides_the_mouth_once_it_cuts_it(faces, landmark, shift, expected):
    images, meshes = faces
    cut = [Picture(i[: int(m[landmark, 1]) + shift]) for i, m in zip(images, meshes, strict=True)]
    assert ((visible_parts(cut, np.array(meshes)) >= 0.5) == [True, expected]).all()


def test_a_result_does_not_depend_on_its_batch(faces):
    pictures, meshes = [Picture(image) for image in faces[0]], np.array(faces[1])
    alone = [visible_parts([each], mesh[None]) for each, mesh in zip(pictures, meshes, strict=True)]
    assert np.array_equal(visible_parts(pictures, meshes), np.concatenate(alone))
    assert visible_parts([], meshes[:0]).shape == (0, 2)


def test_a_collapsed_mesh_gives_a_number():
    assert np.isfinite(visible_parts([Picture(np.zeros((9, 9), "u1"))], np.ones((1, 468, 3)))).all()
