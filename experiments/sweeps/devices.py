"""One job at a time on each GPU."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from filelock import FileLock, Timeout


def count_gpus() -> int:
    import torch

    return torch.cuda.device_count()


def count_devices() -> int:
    """How many jobs to run at once."""
    from joblib import cpu_count

    return count_gpus() or cpu_count()


@contextmanager
def claim_gpu(folder: Path, gpus: int) -> Iterator[str]:
    """Hold a GPU that no other job with this folder holds. Jobs end in any order, hence locks."""
    for index in cycle(range(gpus)):
        try:
            lock = FileLock(folder / f".gpu-{index}.lock").acquire(timeout=0)
        except Timeout:
            time.sleep(0.05)
            continue
        with lock:
            yield f"cuda:{index}"
        return
