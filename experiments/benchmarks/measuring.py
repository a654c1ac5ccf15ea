"""What the benchmarks share: clips to track, the MediaPipe child process, timing and tables."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from torchtrack.landmarks import POINTS, eye_distance

PEER_PYTHON = "TORCHTRACK_PEER_PYTHON"


class PeerRun(NamedTuple):
    """MediaPipe's 18 points (T, 18, 2) for each clip, and for arrays each frame's seconds."""

    tracks: list[np.ndarray]
    seconds: np.ndarray


def mediapipe(
    kind: str, files: Sequence[Path], processes: int = 1, **settings: Any
) -> PeerRun | None:
    """MediaPipe's refined mesh on `videos`, `photos` or .npy `arrays`, with `settings` for it.

    None if there is no interpreter for it.
    """
    if PEER_PYTHON not in os.environ:
        print(f"MediaPipe is left out: {PEER_PYTHON} is not set", file=sys.stderr)
        return None
    wanted = [point.mesh[end] for point in POINTS for end in (0, -1)]
    command = [os.environ[PEER_PYTHON], str(Path(__file__).with_name("peers.py"))]
    shares = np.array_split([str(file) for file in files], processes)
    with tempfile.TemporaryDirectory() as scratch:
        outputs, children = [Path(scratch, f"{part}.npz") for part in range(processes)], []
        for share, output in zip(shares, outputs, strict=True):
            job = {"kind": kind, "files": share.tolist(), "wanted": wanted, "output": str(output)}
            output.with_suffix(".json").write_text(json.dumps(job | settings), encoding="utf-8")
            arguments = [*command, str(output.with_suffix(".json"))]
            children.append(subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True))
        for child in children:
            complaints = child.communicate()[1]
            if child.returncode:
                raise RuntimeError(f"MediaPipe failed:\n{complaints}")
        saved = [dict(np.load(output)) for output in outputs]
    seconds = np.concatenate([each.pop("seconds", []) for each in saved])
    tracks = [track.reshape(-1, 18, 2, 2).mean(2) for each in saved for track in each.values()]
    return PeerRun(tracks, seconds)


def there_and_back(length: int, count: int) -> np.ndarray:
    """`count` frame numbers that play a clip forwards, then backwards, and so on."""
    return np.abs((np.arange(count) + length - 1) % (2 * length - 2) - (length - 1))


def error(tracks: Sequence[Any], truths: Sequence[np.ndarray]) -> float:
    """The median over all frames of the points' mean error, in percent of the eye distance."""
    errors = [
        np.linalg.norm(np.asarray(track) - truth, axis=-1).mean(-1) / eye_distance(truth)
        for track, truth in zip(tracks, truths, strict=True)
    ]
    return float(100 * np.median(np.nan_to_num(np.concatenate(errors), nan=np.inf)))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds that `work` takes, and its result."""
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def table(rows: Sequence[dict[str, Any]]) -> str:
    """Rows as a Markdown table."""

    def cell(value: Any) -> str:
        if isinstance(value, float | np.floating):
            return f"{value:,.0f}" if abs(float(value)) >= 100 else f"{value:.3g}"
        return str(value)

    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


def show(rows: Sequence[dict[str, Any]]) -> None:
    """Print rows as a table."""
    print(table(rows), end="\n\n", flush=True)
