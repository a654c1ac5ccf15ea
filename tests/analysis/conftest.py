import shutil

import cv2
import numpy as np
import pytest

from torchtrack.io.encode import write_video
from torchtrack.synthetic import make_clip

SIZE = (180, 240)


@pytest.fixture(scope="session")
def smile():
    return make_clip("happiness", frames=20, size=SIZE, face_size=0.33)


@pytest.fixture(scope="session")
def library(tmp_path_factory, smile):
    folder = tmp_path_factory.mktemp("library")
    write_video(folder / "smile.mp4", smile.frames, quality=14)
    write_video(folder / "rest.mp4", smile.frames[[0] * 6], quality=14)
    write_video(folder / "held.mp4", smile.frames[[-1] * 10], quality=14)
    write_video(folder / "wall.mp4", np.full((6, *SIZE), 128, np.uint8))
    surprise = make_clip("surprise", frames=20, size=SIZE, face_size=0.33, seed=1)
    write_video(folder / "surprise.mp4", surprise.frames, quality=14)
    # On the right a large face smiles. On the left a smaller one, which comes late, does not.
    still = make_clip("neutral", frames=12, size=SIZE, face_size=0.33, seed=2).frames
    pair = np.full((20, 180, 420, 3), 90, np.uint8)
    pair[8:, :135, :180] = [cv2.resize(frame, (180, 135)) for frame in still]
    pair[:, :, 180:] = smile.frames
    write_video(folder / "pair.mp4", pair, quality=14)
    # A second at rest, a smile that is held through the third second, and its end.
    course = [*[0] * 30, *range(20), *[19] * 40, *range(19, -1, -2)]
    write_video(folder / "session.mp4", smile.frames[course], quality=14)
    whole = (folder / "smile.mp4").read_bytes()
    (folder / "cut.mp4").write_bytes(whole[: len(whole) * 3 // 4])
    (folder / "junk.mp4").write_bytes(b"junk" * 99)
    np.savetxt(folder / "smile.txt", smile.points[0])
    return folder


@pytest.fixture
def here(library, tmp_path, monkeypatch):
    """A working directory with a copy of the library."""
    shutil.copytree(library, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
