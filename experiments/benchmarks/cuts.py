"""How often the tracker carries on after a cut: to the same person, and to someone else.

    python -m experiments.benchmarks.cuts $TORCHTRACK_DATA

See docs/tracking.md.
"""

import argparse
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import torchtrack as tt
from experiments.benchmarks.measuring import show
from torchtrack.io.frames import open_clip

_SIZE, _SHOT = (640, 480), 12

Cut = tuple[np.ndarray, np.ndarray]


def read_video(file: Path) -> np.ndarray:
    """Its frames, scaled and padded to one size, so that faces from two videos overlap."""
    with open_clip(file) as reader:
        return np.array([ImageOps.pad(Image.fromarray(f), _SIZE, color=128) for f in reader])


def followed(cuts: list[Cut]) -> list[bool]:
    """Whether most frames of the shot after each cut are reported as a success."""
    results = tt.PointTracker().track([np.concatenate(cut) for cut in cuts])
    return [
        bool(tracks.success[len(before) :].float().mean() > 0.5)
        for tracks, (before, _) in zip(results, cuts, strict=True)
    ]


def between_videos(videos: list[np.ndarray]) -> list[Cut]:
    """From the start of each video to the start of each other one."""
    return [(before[:_SHOT], after[:_SHOT]) for before, after in permutations(videos, 2)]


def within_videos(videos: list[np.ndarray]) -> list[Cut]:
    """From the start of each video to five later places in it."""
    return [
        (video[:_SHOT], video[start : start + _SHOT])
        for video in videos
        for start in np.linspace(0, len(video) - _SHOT, 6, dtype=int)[1:]
    ]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    videos = [read_video(file) for file in sorted(data.glob("*/*.mp4"))]
    front, turned = (
        [np.array([Image.open(f).convert("L")] * 3) for f in sorted(data.glob(f"imm/*-{n}?.jpg"))]
        for n in (1, 3)
    )
    cases = {
        "the same person, later in the video": within_videos(videos),
        "the same person, turned (IMM)": list(zip(front, turned, strict=True)),
        "someone else, in another video": between_videos(videos),
        "someone else, in the same seat and light (IMM)": list(pairwise(front)),
    }
    show([{"cut to": k, "cuts": len(v), "followed": sum(followed(v))} for k, v in cases.items()])


if __name__ == "__main__":
    main()
