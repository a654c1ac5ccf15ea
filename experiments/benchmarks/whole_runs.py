"""The whole processes that the benchmarks time."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_DECODE = """
import sys
from torchtrack.io.frames import open_clip
for file in sys.argv[1:]:
    with open_clip(file) as reader:
        while len(reader.read(8)[0]):
            pass
"""


def run_command(*arguments: object) -> None:
    """Run the `torchtrack` command."""
    command = [sys.executable, "-m", "torchtrack", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode and "no face was found" not in done.stderr:
        raise RuntimeError(f"torchtrack {arguments[0]} failed:\n{done.stderr[-2000:]}")


def decode_all(files: Sequence[Path], processes: int) -> None:
    """Only decode the videos, as torchtrack does."""
    shares = [files[first::processes] for first in range(processes)]
    children = [subprocess.Popen([sys.executable, "-c", _DECODE, *share]) for share in shares]
    if any(child.wait() for child in children):
        raise RuntimeError("decoding failed")
