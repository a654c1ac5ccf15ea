"""Run the CUDA tests and the GPU benchmark, and write the figures to a file.

    python -m experiments.benchmarks.gpu gpu.md

It needs no download and no Hydra. Each measurement has a process of its own, so that they all
compile at once; they then take turns on the GPU. See docs/gpu.md.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

from experiments.benchmarks import gpu_jobs as jobs
from experiments.benchmarks.measuring import table

SECTIONS: dict[str, list[Callable[[], Callable[[], list[dict[str, Any]]]]]] = {
    "Frames on the device": [
        partial(jobs.resident, "robust", "compiled"),
        *(partial(jobs.resident, name, "default") for name in jobs.TRACKERS),
        jobs.eager,
    ],
    "One stream": [partial(jobs.live, how) for how in ("compiled", "default")],
    "Frames in host memory": [jobs.from_host],
    "Floors and peers": [jobs.floors],
    "Curves": [jobs.curves],
    "Video files": [jobs.videos],
}


def _work(prepare: Callable[[], Any], ready: Any, turn: Any) -> list[dict[str, Any]]:
    try:
        measure = prepare()
    finally:
        ready.wait()
    with turn:
        rows = measure()
        del measure
        torch.cuda.empty_cache()
    return rows


def main() -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")
    sections = {title: SECTIONS[title] for title in options.only}
    count, context = sum(map(len, sections.values())), get_context("spawn")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")
    lines = [f"# {torch.cuda.get_device_name()}, {os.cpu_count()} cores, torch {torch.__version__}"]
    with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
        ready, turn = manager.Barrier(count + 1), manager.Lock()
        running = {
            title: [pool.submit(_work, prepare, ready, turn) for prepare in section]
            for title, section in sections.items()
        }
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "tests/test_kernels.py",
            "tests/test_cuda.py",
        ]
        tests = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        ready.wait()
        lines += [
            "## Tests",
            tests.stdout.splitlines()[-1] if tests.returncode == 0 else tests.stdout,
        ]
        status = tests.returncode
        for title, futures in running.items():
            failures = [repr(future.exception()) for future in futures if future.exception()]
            rows = [row for future in futures if not future.exception() for row in future.result()]
            lines += [f"## {title}", table(rows), *failures]
            status = status or len(failures)
            options.output.write_text("\n\n".join(lines) + "\n", encoding="utf-8")
    print(options.output.read_text(encoding="utf-8"))
    return status


if __name__ == "__main__":
    sys.exit(main())
