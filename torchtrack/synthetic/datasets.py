"""A labelled synthetic data set on disk."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from torchtrack.io.atomic import atomic_path
from torchtrack.io.pointfiles import COORDINATE_COLUMNS
from torchtrack.io.tables import write_columns, write_rows
from torchtrack.synthetic.clips import make_clip
from torchtrack.synthetic.faces import EMOTIONS


def write_dataset(
    folder: Path, *, subjects: int, emotions: Sequence[str] = EMOTIONS, **options: Any
) -> Path:
    """Write a clip of each emotion for each subject into the folder, and last their manifest.

    Each clip is a folder of grey PNG frames. Beside it is a CSV of its exact points in every frame,
    which the manifest names as `points_file` and as `truth`. `options` go to `make_clip`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for seed, (subject, emotion) in enumerate(product(range(subjects), emotions)):
        name = f"synthetic-{subject:03}-{emotion}"
        clip = make_clip(emotion, seed=seed, subject=subject, grey=True, **options)
        (folder / name).mkdir(exist_ok=True)
        for index, frame in enumerate(clip.frames):
            (folder / name / f"{index:04}.png").write_bytes(cv2.imencode(".png", frame)[1].data)
        coordinates = zip(
            COORDINATE_COLUMNS, clip.points.reshape(len(clip.points), -1).T, strict=True
        )
        columns = {"frame": np.arange(len(clip.points)), **dict(coordinates)}
        write_columns(folder / f"{name}.csv", columns, {"frame": 0})
        files = dict.fromkeys(("points_file", "truth"), f"{name}.csv")
        rows.append({"path": name, "label": emotion, "subject": subject, **files})
    with atomic_path(folder / "manifest.csv") as partial:
        write_rows(partial, list(rows[0]), rows)
    return folder / "manifest.csv"
