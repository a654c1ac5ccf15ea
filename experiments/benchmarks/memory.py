"""The peak memory of `torchtrack run`, on Linux."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def sample(pid: int) -> list[list[float]]:
    """For a process and each worker, in MB: its peak resident set, its libraries and its data."""
    found = []
    with suppress(OSError, IndexError):  # it has just ended
        text = "".join(
            Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "smaps_rollup")
        )
        keys = ("VmHWM:", "RssFile:", "Pss_Anon:")
        found.append([int(text.split(key)[1].split()[0]) * 1024e-6 for key in keys])
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            found += sample(int(child))
    return found


def peak_memory(clips: Path, output: Path) -> tuple[float, float]:
    """The peaks, in MB, of the largest process's resident set and of all processes together."""
    command = [sys.executable, "-m", "torchtrack", "run", str(clips), "-o", str(output)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    together = largest = 0.0
    while process.poll() is None:
        if sizes := sample(process.pid):
            peaks, libraries, data = zip(*sizes, strict=True)
            largest, together = max(largest, *peaks), max(together, max(libraries) + sum(data))
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit(f"torchtrack run failed on {clips}")
    return largest, together
