import subprocess

import cv2
import numpy as np
import pytest
import torch

from torchtrack.errors import NetworksUnavailableError
from torchtrack.face import weights
from torchtrack.face.crop import Region, cut
from torchtrack.face.lookout import find_landmarks
from torchtrack.face.tflite import Network
from torchtrack.io.pointfiles import read_points
from torchtrack.landmarks import eye_distance, from_scheme


@pytest.mark.parametrize(("name", "size"), [(weights.DETECTOR, 128), (weights.MESH, 192)])
def test_the_networks_agree_with_opencv_and_ignore_their_batch(name, size):
    network = Network(weights.read_network(name), torch.device("cpu"))
    images = torch.rand(3, 1, size, size, generator=torch.Generator().manual_seed(0))
    reference = cv2.dnn.readNetFromTFLite(str(weights.models_folder() / name))
    reference.setInput(images[:1].repeat(1, 3, 1, 1).numpy())
    outputs = sorted(reference.forward(reference.getUnconnectedOutLayersNames()), key=np.size)
    expected = np.concatenate([output.ravel() for output in outputs[::-1]])
    np.testing.assert_allclose(network(images)[0], expected, atol=0.02, rtol=1e-3)
    assert torch.equal(network(images)[2], network(images[2:])[0])


def test_the_points_found_lie_near_hand_marked_ones(data):
    for image in sorted((data / "imm").glob("0[1-4]-[1-3]?.jpg")):
        marks = read_points(image.with_suffix(".asf"), clip=image)
        found = from_scheme(find_landmarks(cv2.imread(str(image), 0)), "mesh")
        assert np.linalg.norm(found - marks, axis=1).mean() < 0.08 * eye_distance(marks)


def test_a_failed_fetch_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHTRACK_MODELS", str(tmp_path))
    monkeypatch.setattr(
        subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, 1)
    )
    with pytest.raises(NetworksUnavailableError, match=r"face_landmark\.tflite.*--points"):
        weights.read_network(weights.MESH)


def test_an_altered_network_is_refused(tmp_path, monkeypatch):
    (tmp_path / weights.MESH).write_bytes(weights.read_network(weights.MESH)[:-1])
    monkeypatch.setenv("TORCHTRACK_MODELS", str(tmp_path))
    with pytest.raises(NetworksUnavailableError, match="SHA-256"):
        weights.read_network(weights.MESH)


@pytest.mark.parametrize("side", [20, 70, 150, 260])
def test_a_crop_samples_a_ramp_at_the_right_places(side):
    rows, columns = np.indices((500, 500))
    pose = Region(250.3 + 240.6j, side * np.exp(0.4j)).pose(32)
    x, y = pose @ np.stack([*np.indices((32, 32))[::-1].reshape(2, -1), np.ones(1024)])
    frame = np.rint(0.3 * columns + 0.2 * rows).astype(np.uint8)
    # Each halving rounds, upward on a tie.
    assert np.abs(cut(frame, pose, 32).ravel() - (0.3 * x + 0.2 * y)).mean() < 0.5


def test_a_crop_is_low_pass_filtered_and_survives_leaving_the_frame():
    checks = (np.indices((801, 803)).sum(0) % 2 * 255).astype(np.uint8)
    for centre in (400 + 400j, -900 - 50j, 5000 + 400j):
        assert np.ptp(Region(centre, 330 + 20j).cut(checks, 64)) <= 1
