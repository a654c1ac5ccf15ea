"""How often bare eyes and mouths are taken to be covered, and how often covered ones are.

    python -m experiments.benchmarks.visibility $TORCHTRACK_DATA

Each picture is judged alone, as an anchor is. None of these faces is in the fit.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from experiments.benchmarks.measuring import show
from experiments.models.covered_faces import make_examples, portraits
from torchtrack.face.finder import Face, NetworkFinder, find_faces
from torchtrack.face.visibility import Floats, visible_parts
from torchtrack.io.frames import open_clip
from torchtrack.io.picture import Picture
from torchtrack.tasks import Task, gather, run

_STEP = 4
# Model-labelled frames: those in which a hand is near the face, and is over the eyes or the mouth.
_HANDS = {
    "dudek": (range(201, 214), range(207, 210), range(205, 208)),
    "bird": (range(11, 44), range(0), range(14, 41)),
    "eat": (range(15, 33), range(0), range(0)),
    "thanks": (range(11, 23), range(0), range(0)),
    "hands-and-turns": (range(57, 229), range(0), range(92, 133)),
}


def _hidden(images: Iterable[Any], meshes: Iterable[Floats]) -> NDArray[np.bool_]:
    return visible_parts([Picture(image) for image in images], np.array(list(meshes))) < 0.5


def _photographs(files: list[Path]) -> Iterator[NDArray[np.bool_]]:
    for start in range(0, len(files), 32):
        images = [cv2.imread(str(file), cv2.IMREAD_COLOR_RGB) for file in files[start:][:32]]
        found = zip(images, find_faces(images), strict=True)
        yield from _hidden(
            *zip(*((image, own[0]) for image, own in found if len(own)), strict=True)
        )


def _video(file: Path, finder: NetworkFinder) -> Task[list[tuple[str, Any]]]:
    """Each judgement, after its kind: of a `bare` face, or of covered `eyes` or a `mouth`."""
    near, eyes, mouth = _HANDS.get(file.stem, [range(0)] * 3)
    face: Face | None = None
    judgements: list[tuple[str, Any]] = []
    with open_clip(file) as reader:
        for number, frame in enumerate(reader):
            if number % _STEP and number not in eyes and number not in mouth:
                continue
            face = face and (yield from finder.look(Picture(frame), face.region))
            face = face or next(iter((yield from finder.search(Picture(frame)))), None)
            if face and face.mesh is not None:
                [both] = _hidden([frame], [face.mesh])
                judgements += [("bare", both)] * (number not in near)
                judgements += [("eyes", both[0])] * (number in eyes)
                judgements += [("mouth", both[1])] * (number in mouth)
    return judgements


def _row(name: str, eyes: Any, mouth: Any) -> dict[str, str]:
    counts = (f"{np.sum(each)} of {len(each)}" for each in (eyes, mouth))
    return dict(zip(("Faces", "Eyes hidden", "Mouth hidden"), (name, *counts), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    imm = sorted(data.glob("imm/*.jpg"))
    turned = [f for f in sorted(data.glob("pointing04/*.jpg")) if abs(int(f.stem[-3:])) <= 60]
    folders = "dudek", "talkingface", "clips", "spoken", "gestures"
    videos = [f for name in folders for f in sorted((data / name).iterdir()) if f.suffix != ".csv"]
    finder = NetworkFinder(torch.device("cpu"))
    judged = [each for own in run(gather(_video(f, finder) for f in videos)) for each in own]
    bare, eyes, mouth = ([v for kind, v in judged if kind == k] for k in ("bare", "eyes", "mouth"))
    faces = portraits(imm)
    drawn = make_examples(faces * 3, [image for image, _ in faces], np.random.default_rng(0), 1)
    hidden = _hidden((each.image for each in drawn), (each.mesh for each in drawn))
    covered = np.array([each.coverage for each in drawn]) >= 0.7
    show(
        [
            _row("Bare: IMM", *np.transpose([*_photographs(imm)])),
            _row("Bare: Pointing'04, turned up to 60°", *np.transpose([*_photographs(turned)])),
            _row("Bare: videos", *np.transpose(bare)),
            _row("Drawn covers on IMM", hidden[covered[:, :2].any(1), 0], hidden[covered[:, 2], 1]),
            _row("Real hands in videos", eyes, mouth),
        ]
    )


if __name__ == "__main__":
    main()
