import shutil

import cv2
import numpy as np
import pytest

from torchtrack.config import PointConfig
from torchtrack.landmarks import POINTS
from torchtrack.synthetic import make_clip

CK_CODES = {"happiness": 5, "sadness": 6, "surprise": 7}


@pytest.fixture(scope="session")
def tracker():
    """With first-frame points from the data set, this needs no network."""
    return PointConfig(reanchor=False, device="cpu")


@pytest.fixture(scope="session")
def ck_root(tmp_path_factory):
    """Synthetic clips in CK+'s layout: 4 subjects of 3 emotions, plus contempt and no label."""
    root = tmp_path_factory.mktemp("CK+")
    sequences = [(subject, name) for subject in range(4) for name in CK_CODES]
    for seed, (subject, name) in enumerate([*sequences, (0, "contempt"), (0, None)]):
        emotion = name if name in CK_CODES else "neutral"
        options = {"frames": 10, "size": (150, 150), "face_size": 0.5, "grey": True}
        clip = make_clip(emotion, seed=seed, subject=subject, **options)
        stem = f"S{subject:03}_{seed:03}"
        images, landmarks, labels = (
            root.joinpath(part, *stem.split("_"))
            for part in ("cohn-kanade-images", "Landmarks", "Emotion")
        )
        for folder in (images, landmarks, labels):
            folder.mkdir(parents=True)
        for index, frame in enumerate(clip.frames, 1):
            cv2.imwrite(str(images / f"{stem}_{index:08}.png"), frame)
        ibug = np.full((68, 2), 75.0)
        for point, position in zip(POINTS, clip.points[0], strict=True):
            ibug[list(point.ibug)] = position
        np.savetxt(landmarks / f"{stem}_00000001_landmarks.txt", ibug, fmt="   %.7e")
        if name:
            (labels / f"{stem}_00000010_emotion.txt").write_text(
                f"   {CK_CODES.get(name, 2):.7e}\n"
            )
    return root


@pytest.fixture
def ck_copy(ck_root, tmp_path):
    return shutil.copytree(ck_root, tmp_path / "copy")
