"""Measure the pretrained emotion model on real faces.

python -m experiments.benchmarks.emotion_checks $TORCHTRACK_DATA
"""

import argparse
import time
from pathlib import Path

import numpy as np

from torchtrack import EmotionClassifier, PointTracker, Tracks
from torchtrack.emotion.features import Array
from torchtrack.io.pointfiles import read_points
from torchtrack.landmarks import INDEX, eye_distance

TALKING_FACE_SMILE = range(25, 100)


def network_points(images: list[Path]) -> Array:
    """The landmark network's points (N, 18, 2) for each image."""
    return np.concatenate([tracks.points for tracks in PointTracker().track(images)])


def name_pairs(first: Array, second: Array) -> np.ndarray:
    """The emotion of each clip of two frames."""
    clips = [Tracks(pair) for pair in zip(first, second, strict=True)]
    return np.array(EmotionClassifier.pretrained().predict(clips))


def london_smiles(data: Path, *, step: int = 1) -> tuple[Array, Array]:
    """The neutral and smiling points of the people whose mouth widens by over 10%."""
    neutral, smiling = (
        network_points(sorted((data / "london" / name).glob("*.jpg"))[::step])
        for name in ("neutral", "smiling")
    )
    before, after = (
        np.linalg.norm(each[:, INDEX["mouth_right"]] - each[:, INDEX["mouth_left"]], axis=1)
        / eye_distance(each)
        for each in (neutral, smiling)
    )
    return neutral[after > 1.1 * before], smiling[after > 1.1 * before]


def with_raised_brows(points: Array) -> Array:
    """Faces (N, 18, 2) with their brow points moved up by 5% of the eye distance."""
    raised = points.copy()
    brows = [index for name, index in INDEX.items() if name.startswith("brow")]
    raised[:, brows, 1] -= 0.05 * eye_distance(points)[:, None]
    return raised


def imm_pairs(data: Path, kinds: tuple[int, ...], *, marked: bool) -> tuple[Array, Array]:
    """Each person's image 1 beside each image of those kinds, as marked or as the network sees."""
    images = [sorted((data / "imm").glob(f"*-{kind}?.jpg")) for kind in (1, *kinds)]
    first, *others = (
        np.array([read_points(path.with_suffix(".asf")) for path in paths])
        if marked
        else network_points(paths)
        for paths in images
    )
    return np.concatenate([first] * len(others)), np.concatenate(others)


def talking_face(data: Path, *, seed: int = 0) -> np.ndarray:
    """The labels of Talking Face's frames outside its smile, through the tracker."""
    [tracks] = PointTracker(seed=seed).track([data / "talkingface" / "talkingface.mp4"])
    return np.delete(EmotionClassifier.pretrained().read(tracks).labels, TALKING_FACE_SMILE)


def report(what: str, labels: np.ndarray, expected: str) -> None:
    right = int((labels == expected).sum())
    print(f"{what}: {expected} for {right} of {len(labels)} ({right / len(labels):.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    neutral, smiling = london_smiles(data)
    report("London, neutral then smiling", name_pairs(neutral, smiling), "happiness")
    report("London, smiling then neutral", name_pairs(smiling, neutral), "happiness")
    raised = with_raised_brows(smiling)
    report("London, with the brow points raised", name_pairs(neutral, raised), "happiness")
    for marked, source in ((True, "marked points"), (False, "the network's points")):
        for what, kinds, expected in (
            ("head turns", (3, 4), "neutral"),
            ("side light", (5,), "neutral"),
            ("smiles", (2,), "happiness"),
        ):
            labels = name_pairs(*imm_pairs(data, kinds, marked=marked))
            report(f"IMM {what}, {source}", labels, expected)
    for seed in range(5):
        report(
            f"Talking Face outside its smile, seed {seed}", talking_face(data, seed=seed), "neutral"
        )
    model, clips = EmotionClassifier.pretrained(), sorted((data / "clips").glob("*.mp4"))
    for clip, tracks in zip(clips, PointTracker().track(clips), strict=True):
        reading = model.read(tracks)
        episodes = ", ".join(
            f"{e.emotion} {e.onset_frame}-{e.offset_frame}" for e in reading.episodes
        )
        print(f"{clip.stem}: {reading.emotion} at frame {reading.peak_frame}; {episodes}")
    hour = Tracks(np.resize(tracks.points, (108_000, *tracks.points.shape[1:])))
    start = time.process_time()
    model.read(hour)
    print(f"reading an hour: {(time.process_time() - start) / len(hour) * 1e6:.0f} µs a frame")


if __name__ == "__main__":
    main()
