"""How many cores and how much memory this process may use."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

import cv2

_core_limit: int | None = None


def core_share() -> int:
    """The cores for this process's threads. `cv2.setNumThreads` lowers it, where that works."""
    return max(min(cv2.getNumThreads(), _core_limit or cv2.getNumberOfCPUs()), 1)


def limit_cores(count: int) -> None:
    """Make this process one of several, with `count` cores for itself."""
    global _core_limit
    _core_limit = count
    # On macOS, OpenCV ignores every count but 0, which turns its threads off.
    cv2.setNumThreads(count if count > 1 else 0)


def memory_limit(root: Path = Path("/")) -> int | None:
    """The least of the machine's memory and a container's or a Slurm job's limit, in bytes."""
    limits = []
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else []:
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # versions 1 and 2
        path = PurePosixPath(group.lstrip("/"))
        for level in (path, *path.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(
                    int((root / "sys/fs/cgroup" / controllers / level / name).read_text())
                )
    return min(limits, default=None)
