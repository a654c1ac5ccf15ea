"""Videos for the benchmarks of whole processes, and those processes."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.benchmarks.measuring import there_and_back
from torchtrack.synthetic import EMOTIONS, make_clip

_DECODE = """
import sys
from torchtrack.io.frames import open_clip
for file in sys.argv[1:]:
    with open_clip(file) as reader:
        while len(reader.read(8)[0]):
            pass
"""


def write_videos(
    folder: Path, *, count: int, frames: int, distinct: int = 8
) -> tuple[list[Path], list[np.ndarray]]:
    """Synthetic 640x480 H.264 videos and their true points. Past `distinct`, they are copies."""
    from torchtrack.io.encode import write_video

    folder.mkdir(parents=True)
    files, truths = [folder / f"{index:04}.mp4" for index in range(count)], []
    for index, file in enumerate(files):
        if index < distinct:
            clip = make_clip(
                EMOTIONS[index % 6], frames=90, seed=100 + index, course="return", motion=2
            )
            numbers = there_and_back(90, frames)
            write_video(file, (clip.frames[number] for number in numbers), quality=23)
            truths.append(clip.points[numbers])
        else:
            shutil.copy(files[index % distinct], file)
            truths.append(truths[index % distinct])
    return files, truths


def run_command(*arguments: object) -> None:
    """Run the `torchtrack` command."""
    command = [sys.executable, "-m", "torchtrack", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"torchtrack {arguments[0]} failed:\n{done.stderr[-2000:]}")


def decode_all(files: Sequence[Path], processes: int) -> None:
    """Only decode the videos, as torchtrack does."""
    shares = [files[first::processes] for first in range(processes)]
    children = [subprocess.Popen([sys.executable, "-c", _DECODE, *share]) for share in shares]
    if any(child.wait() for child in children):
        raise RuntimeError("decoding failed")
