import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch

from torchtrack.face import inference, weights
from torchtrack.face.crop import Region, cut
from torchtrack.face.finder import find_faces
from torchtrack.face.inference import Networks, networks
from torchtrack.face.layers import TorchNetwork
from torchtrack.io.pointfiles import read_points
from torchtrack.landmarks import eye_distance, from_scheme

# MediaPipe 0.10.21 in frame 40 of Talking Face: its crop, and some landmarks in that crop.
MEDIAPIPE_POSE = [[2.62703, 0.31602, 106.50234], [-0.31602, 2.62703, 94.81513]]
MEDIAPIPE_LANDMARKS = {
    1: (98.68, 99.73),
    152: (95.33, 161.26),
    0: (97.15, 115.92),
    17: (96.4, 136.39),
    61: (72.98, 120.88),
    291: (119.33, 120.87),
    33: (68.51, 73.7),
    159: (76.53, 71.01),
    263: (128.35, 73.54),
    374: (119.94, 75.07),
}


def test_the_near_detector_agrees_with_opencv():
    network = networks(torch.device("cpu")).near.network
    images = torch.rand(1, 3, 128, 128, generator=torch.Generator().manual_seed(0))
    reference = cv2.dnn.readNetFromTFLite(str(weights.models_folder() / weights.DETECTOR))
    reference.setInput(images.numpy())
    outputs = sorted(reference.forward(reference.getUnconnectedOutLayersNames()), key=np.size)
    for ours, theirs in zip(network(images.permute(0, 2, 3, 1)), outputs[::-1], strict=True):
        np.testing.assert_allclose(ours.ravel(), theirs.ravel(), atol=0.02, rtol=1e-3)


@pytest.mark.parametrize("name", Networks._fields)
def test_a_network_ignores_its_batch(name):
    job = getattr(networks(torch.device("cpu")), name)
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(256, (5, job.size, job.size, 3), generator=generator).byte()
    with torch.inference_mode():
        assert torch.equal(job.forward(images)[4], job.forward(images[4:])[0])


@pytest.mark.parametrize("name", Networks._fields)
def test_the_gpus_layers_give_what_litert_gives(name, monkeypatch):
    cpu = torch.device("cpu")
    job = getattr(networks(cpu), name)
    noise = torch.randn(2, job.size, job.size, 3, generator=torch.Generator().manual_seed(0))
    images = noise.mul(40).add(128).byte()
    expected = job.forward(images)
    monkeypatch.setattr(inference, "LiteRtNetwork", lambda graph: TorchNetwork(graph, cpu))
    got = getattr(networks.__wrapped__(cpu), name).forward(images)
    torch.testing.assert_close(got, expected, atol=2e-3, rtol=1e-4)


def test_threads_can_share_a_network():
    job = networks(torch.device("cpu")).mesh
    images = torch.randint(256, (12, 2, 192, 192, 3), generator=torch.Generator().manual_seed(0))
    with ThreadPoolExecutor(4) as threads:
        shared = list(threads.map(job.forward, images.byte()))
    assert all(map(torch.equal, shared, map(job.forward, images.byte())))


def test_loading_the_networks_prints_nothing_and_leaves_stderr_open():
    code = (
        "import sys, numpy; from torchtrack.face.finder import find_faces;"
        "find_faces([numpy.zeros((99, 99), 'u1')]); print('done', file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("", "done\n")
    if os.name == "posix":  # and they load in a process that has no stderr
        subprocess.run([sys.executable, "-c", code], preexec_fn=lambda: os.close(2), check=True)


def test_the_refined_mesh_repeats_mediapipes_own_output(data):
    """Given the crop that MediaPipe took, which its mesh of the frame before decides."""
    video = cv2.VideoCapture(str(data / "talkingface/talkingface.mp4"))
    frame = [video.read()[1] for _ in range(41)][-1][..., ::-1].copy()
    pose = np.array(MEDIAPIPE_POSE)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(frame, pose, (192, 192), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    with torch.inference_mode():
        row = networks(torch.device("cpu")).mesh.forward(torch.from_numpy(crop[None]))
    mesh = row[0, 1:].view(-1, 3)[list(MEDIAPIPE_LANDMARKS), :2].numpy()
    assert np.abs(mesh - list(MEDIAPIPE_LANDMARKS.values())).mean() < 0.1


def test_the_points_found_lie_near_hand_marked_ones(data):
    files = sorted((data / "imm").glob("0[1-4]-[1-3]?.jpg"))
    for file, meshes in zip(files, find_faces(cv2.imread(str(f), 0) for f in files), strict=True):
        marks = read_points(file.with_suffix(".asf"), clip=file)
        [found] = from_scheme(meshes, "mesh")[..., :2]
        assert np.linalg.norm(found - marks, axis=1).mean() < 0.08 * eye_distance(marks)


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
