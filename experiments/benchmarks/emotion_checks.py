"""Measure the pretrained emotion model on real faces.

python -m experiments.benchmarks.emotion_checks $TORCHTRACK_DATA [ferplus photographs videos ...]
"""

import argparse
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np
import torch

import torchtrack as tt
from experiments.benchmarks.emotion_scenes import Frames, Portrait, framed, neutral_scenes, posed
from experiments.models import ferplus
from torchtrack.analysis.results import Result
from torchtrack.emotion import clip_features
from torchtrack.emotion.features import Array
from torchtrack.emotion.shipped import classify, shipped_svm
from torchtrack.face import appearance
from torchtrack.face.crop import cut
from torchtrack.face.finder import find_faces
from torchtrack.io.frames import open_clip
from torchtrack.io.pointfiles import read_points
from torchtrack.landmarks import INDEX, eye_distance, from_scheme
from torchtrack.training.validation import cross_validate

LAUGHTER = slice(247, 472)
SPOKEN = {
    "ANG": "anger",
    "DIS": "disgust",
    "FEA": "fear",
    "HAP": "happiness",
    "NEU": "neutral",
    "SAD": "sadness",
    "neutral": "neutral",
}
SMALL_MOVEMENTS = ("anger", "disgust", "fear", "sadness")


def report(what: str, labels: Iterable[str | None], *expected: str) -> None:
    counts = Counter(labels)
    total, right = counts.total(), sum(counts.pop(name, 0) for name in expected)
    others = ", ".join(f"{name} {count}" for name, count in counts.most_common())
    print(f"{what}: {' or '.join(expected)} for {right} of {total} ({right / total:.1%}); {others}")


def read_frames(path: Path, *, colour: bool = True) -> tuple[Frames, float]:
    """A clip's frames, and their rate."""
    with open_clip(path, colour=colour) as reader:
        frames, times = reader.read(10_000)
    return np.stack(frames), (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 1


def calibration_error(chances: Array, right: Array) -> float:
    """The mean gap between the chosen class's probability and its accuracy, in ten bins."""
    bins = (10 * chances).astype(int).clip(max=9)
    return float(np.abs(np.bincount(bins, chances - right)).sum() / len(right))


def check_ferplus(data: Path) -> None:
    images, votes = ferplus.read_photographs(data / "ferplus", "PublicTest")
    truth = np.array(ferplus.CLASSES, object)[votes.argmax(1)]
    results = tt.analyze([ferplus.enlarge(image)[None] for image in images])
    right = np.array([each.emotion for each in results], object) == truth
    recall = {name: right[truth == name].mean() for name in ferplus.CLASSES}
    unnamed = Counter(each.message for each in results if each.emotion is None)
    print(f"FER+ PublicTest: {right.mean():.1%} of {len(right)} right; unnamed: {dict(unnamed)}")
    print(f"  mean recall {np.mean(list(recall.values())):.1%}:", end=" ")
    print(", ".join(f"{name} {share:.0%}" for name, share in recall.items()))
    chances = np.array([max(each.probabilities.values(), default=np.nan) for each in results])
    chances, right = chances[chances > 0], right[chances > 0]
    print(f"  expected calibration error {calibration_error(chances, right):.3f}")
    for low, high in ((0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1)):
        own = (low < chances) & (chances <= high)
        print(
            f"  probability {low} to {high}: {own.sum()} photographs, "
            f"mean {chances[own].mean():.2f}, {right[own].mean():.0%} right"
        )


def mouth_widths(tracks: tt.Tracks) -> Array:
    points = tracks.points.numpy()
    corners = points[:, INDEX["mouth_right"]] - points[:, INDEX["mouth_left"]]
    return np.linalg.norm(corners, axis=1) / eye_distance(points)


def check_photographs(data: Path) -> None:
    neutral, smiling = tt.analyze([data / "london" / name for name in ("neutral", "smiling")])
    for result in (neutral, smiling):
        print(f"{result.input}: rows for {result.to_dataframe()['file'].nunique()} files")
    wide = mouth_widths(smiling.tracks) > 1.1 * mouth_widths(neutral.tracks)
    report("London, neutral", neutral.reading.labels, "neutral")
    report("London, smiles that widen by over 10%", smiling.reading.labels[wide], "happiness")
    turned = [
        path
        for path in sorted((data / "pointing04").glob("*.jpg"))
        if abs(int(path.stem[-3:])) <= 45 and abs(int(path.stem[-10:-7])) <= 30
    ]
    report("Pointing'04", (each.emotion for each in tt.analyze(turned)), "neutral")


def imm_pairs(data: Path, kinds: tuple[int, ...]) -> list[str | None]:
    """The emotion of each person's marked points in image 1, then in an image of those kinds."""
    files = [sorted((data / "imm").glob(f"*-{kind}?.asf")) for kind in (1, *kinds)]
    first, *others = ([read_points(path) for path in paths] for paths in files)
    pairs = [pair for second in others for pair in zip(first, second, strict=True)]
    return tt.EmotionClassifier.pretrained().predict([tt.Tracks(np.stack(each)) for each in pairs])


def check_points(data: Path) -> None:
    report("IMM's marks, smiles", imm_pairs(data, (2,)), "happiness")
    report("IMM's marks, head turns", imm_pairs(data, (3, 4)), "neutral")
    report("IMM's marks, side light", imm_pairs(data, (5,)), "neutral")


def check_videos(data: Path) -> None:
    """Each video as it is, and then mirrored, which gives the tracker other errors."""
    talking = data / "talkingface" / "talkingface.mp4"
    for mirrored in (False, True):
        print("mirrored" if mirrored else "as recorded")

        def analyse(path: Path, start: int = 0, mirrored: bool = mirrored) -> Result:
            if not (start or mirrored):
                return tt.analyze([path])[0]
            frames, fps = read_frames(path)
            return tt.analyze([frames[start:, :, :: -1 if mirrored else 1]], fps=fps)[0]

        dudek = analyse(data / "dudek" / "dudek.mp4")
        labels = filter(None, dudek.reading.labels)
        report(f"  Dudek is {dudek.emotion}; its frames", labels, "happiness", "neutral")
        for start in (110, 200):
            result = analyse(talking, start)
            what = f"  Talking Face from {start} is {result.emotion}; its frames"
            report(what, result.reading.labels, "neutral")
        laughter = analyse(data / "clips" / "hands-and-turns.mp4").reading.labels[LAUGHTER]
        report("  laughter", laughter, "happiness")
        named = [
            (truth, analyse(path).emotion)
            for path in sorted((data / "spoken").iterdir())
            for mark, truth in SPOKEN.items()
            if mark in path.name
        ]
        right = sum(truth == emotion for truth, emotion in named)
        print(f"  spoken: {right} of {len(named)};", ", ".join(f"{a}: {b}" for a, b in named))


@cache
def london_faces(data: Path, count: int) -> list[Portrait]:
    """Some of London's neutral faces, evenly spaced in the set."""
    paths = sorted((data / "london" / "neutral").glob("*.jpg"))
    images = [read_frames(path)[0][0] for path in paths[:: len(paths) // count][:count]]
    points = (from_scheme(meshes[0], "mesh")[:, :2] for meshes in find_faces(images))
    return list(map(framed, images, points))


def invented(data: Path, count: int) -> tuple[list[str], int]:
    """The scenes staged on so many faces that get an emotion or an episode, and how many ran."""
    faces, faults, total = london_faces(data, count), [], 0
    for index, face in enumerate(faces):
        scenes = dict(neutral_scenes(face, faces[index - 1]))
        for name, result in zip(scenes, tt.analyze(list(scenes.values())), strict=True):
            total += 1
            if result.emotion != "neutral" or result.episodes:
                episodes = [each.emotion for each in result.episodes]
                faults.append(f"{name}, face {index}: {result.emotion}, episodes {episodes}")
    return faults, total


def check_scenes(data: Path) -> None:
    faults, total = invented(data, 20)
    print(f"staged neutral scenes: {len(faults)} of {total} are not neutral throughout")
    print("".join(f"  {fault}\n" for fault in faults), end="")
    for path in sorted((data.parent / "cases").glob("*.[mt][ps]*")):
        results = tt.analyze([path], face="all")
        print(f"{path.name}: {dict(Counter(each.emotion for each in results))}")


def posed_tracks(data: Path, count: int, descriptors: bool = False) -> list[tuple[str, tt.Tracks]]:
    """Each small movement, staged on so many faces and tracked."""
    rng = np.random.default_rng(0)
    truths = [(name, face) for face in london_faces(data, count) for name in SMALL_MOVEMENTS]
    tracker = tt.PointTracker(descriptors=descriptors)
    tracks = tracker.track([posed(face, name, rng) for name, face in truths])
    return [(name, each) for (name, _), each in zip(truths, tracks, strict=True)]


def check_posed(data: Path) -> None:
    model, clips = tt.EmotionClassifier.pretrained(), posed_tracks(data, 20)
    views: dict[str, Callable[[tt.Tracks], tt.Tracks]] = {
        "both models": lambda tracks: tracks,
        "motion alone": lambda tracks: tt.Tracks(tracks.motion),
        "the last frame's appearance alone": lambda tracks: tracks[-1],
    }
    for what, view in views.items():
        right = sum(model.read(view(tracks)).emotion == name for name, tracks in clips)
        print(f"small staged movements, {what}: {right} of {len(clips)}")


def check_recipes(data: Path) -> None:
    """Cross-validate what `train` offers. The photographs all have one neutral one as baseline."""
    images, votes = ferplus.read_photographs(data / "ferplus", "Training")
    codes = votes.argmax(1)
    rows = np.concatenate([np.flatnonzero(codes == code)[:60] for code in np.unique(codes)])
    tracks = tt.PointTracker(descriptors=True).track(
        [ferplus.enlarge(images[at])[None] for at in rows]
    )
    photographs = [
        (ferplus.CLASSES[codes[at]], each)
        for at, each in zip(rows, tracks, strict=True)
        if (each.eyes_visible & each.mouth_visible).all()
    ]
    baseline, staged = photographs.pop()[1], posed_tracks(data, 20, descriptors=True)
    people = np.arange(len(staged)) // len(SMALL_MOVEMENTS)
    for what, clips, neutral, subjects in (
        ("FER+ photographs", photographs, baseline, None),
        ("small staged movements", staged, None, people),
    ):
        labels = np.array([name for name, _ in clips])
        for recipe in ("geometry", "full", "appearance"):
            features = [clip_features(each, recipe, baseline=neutral) for _, each in clips]
            metrics = cross_validate(recipe, np.stack(features), labels, subjects).metrics()
            print(f"{what}, {recipe}: {metrics['accuracy']:.1%} of {metrics['n']}")


def _microseconds(work: Callable[[], object], frames: int) -> float:
    """The CPU time a frame, in the best of five runs."""
    times = []
    for _ in range(5):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1e6 * min(times) / frames


def check_speed(data: Path) -> None:
    torch.set_num_threads(1)
    path = data / "dudek" / "dudek.mp4"
    [tracks], (frames, _) = tt.PointTracker().track([path]), read_frames(path, colour=False)
    assert tracks.appearance is not None
    sampled, model = tracks.appearance.frames, tt.EmotionClassifier.pretrained()

    def look() -> None:
        for some in sampled.split(64):
            poses = appearance.place(tracks.points[some]).numpy()
            pairs = zip(some.tolist(), poses, strict=True)
            crops = np.array([cut(frames[at], pose, appearance.SIZE) for at, pose in pairs])
            features = appearance.describe(torch.from_numpy(crops))
            classify(shipped_svm("appearance"), features.numpy())

    print(f"appearance, in {len(sampled)} of {len(tracks)} frames:", end=" ")
    print(f"{_microseconds(look, len(tracks)):.0f} µs a frame to cut, describe and classify")
    reading = _microseconds(lambda: model.read(tracks), len(tracks))
    print(f"reading finished tracks, measures included: {reading:.0f} µs a frame")


CHECKS = {
    "ferplus": check_ferplus,
    "photographs": check_photographs,
    "videos": check_videos,
    "scenes": check_scenes,
    "posed": check_posed,
    "points": check_points,
    "recipes": check_recipes,
    "speed": check_speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", help=f"some of {', '.join(CHECKS)} (default: all)")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # a photograph with no face is counted instead
    for name in options.checks or CHECKS:
        CHECKS[name](options.data)


if __name__ == "__main__":
    main()
