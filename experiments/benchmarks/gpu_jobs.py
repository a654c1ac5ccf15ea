"""The GPU benchmark's measurements. Each prepares, and returns a function that gives its rows."""

import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import torchtrack as tt
from experiments.benchmarks.measuring import error, there_and_back, timed
from experiments.benchmarks.peers import lucas_kanade
from experiments.benchmarks.whole_runs import decode_all, run_command, write_videos
from torchtrack import kernels
from torchtrack.face.weights import REFINED_MESH, models_folder
from torchtrack.landmarks import eye_distance
from torchtrack.ops.poses import EYE_DISTANCE
from torchtrack.streaming.croppers import DeviceCropper
from torchtrack.streaming.model import map_state
from torchtrack.streaming.stepper import Stepper
from torchtrack.synthetic import make_clip

Measure = Callable[[], list[dict[str, Any]]]
# Each tracker, its batch, and the length of its clips.
TRACKERS: dict[str, tuple[Callable[..., Any], dict[str, str], int, int]] = {
    "robust": (tt.PointTracker, {}, 4096, 900),
    "thesis": (tt.PointTracker, {"method": "thesis"}, 4096, 300),
    "parts, best": (tt.PartTracker, {"mode": "best"}, 1024, 100),
}


@cache
def _footage(device: str, count: int = 5100) -> tuple[Any, np.ndarray]:
    """640x480 synthetic frames and their true points. Clips are windows onto them."""
    clip = make_clip("happiness", frames=30, grey=True)
    numbers = there_and_back(30, count)
    return torch.from_numpy(clip.frames).to(device)[numbers], clip.points[numbers]


def _make(name: str, **settings: Any) -> Any:
    kind, own, *_ = TRACKERS[name]
    return kind(**{"reanchor": False, "device": "cuda", **own, **settings})


def _rate(
    tracker: Any, clips: int, length: int, frames: Any = None, repeats: int = 1
) -> dict[str, Any]:
    """Frames a second through `track`. At any step, each clip reads a frame of its own."""
    resident, points = _footage("cuda")
    frames = resident if frames is None else frames
    tracker.track([frames[i : i + 3] for i in range(clips)], points[:clips])
    windows = [frames[i : i + length] for i in range(clips)]
    seconds = []
    for _ in range(repeats):
        took, results = timed(lambda: tracker.track(windows, points[:clips]))
        seconds.append(took)
        tracks = [each.points for each in results[:58] if hasattr(each, "points")]
        del results
    row = {"clips": clips, "frames each": length, "frames/s": clips * length / np.median(seconds)}
    if tracks:
        row["error"] = error(tracks, [points[i : i + length] for i in range(len(tracks))])
    return row


def resident(name: str, how: str) -> Measure:
    """One tracker at its full batch."""
    *_, clips, length = TRACKERS[name]
    tracker = _make(name, compile=how == "compiled")
    _rate(tracker, clips, 3)
    lengths = {length, 100} if name == "robust" else {length}
    return lambda: [{"tracker": name, "path": how} | _rate(tracker, clips, n) for n in lengths]


def eager() -> Measure:
    """Plain torch: no graph, and no kernel but the one that cuts the crops."""
    trackers = {name: _make(name) for name in TRACKERS}
    kernels.USABLE[torch.cuda.current_device()] = False
    for tracker in trackers.values():
        model = tracker._model
        tracker._idle_steppers.append(
            Stepper(model, DeviceCropper(model.crop_size, tracker.device))
        )
        _rate(tracker, 8, 3)
    return lambda: [
        {"tracker": name, "path": "plain eager"} | _rate(tracker, TRACKERS[name][2], 100)
        for name, tracker in trackers.items()
    ]


def live(how: str) -> Measure:
    """The time of `update`, until its points are on the host."""
    tracker, (frames, points) = _make("robust", compile=how == "compiled"), _footage("cuda", 1000)
    tracker.start(frames[0], points[0])
    tracker.update(frames[1])

    def measure() -> list[dict[str, Any]]:
        times = [timed(lambda f=frame: tracker.update(f))[0] * 1e3 for frame in frames[2:]]  # type: ignore[misc]
        return [
            {
                "path": how,
                "median ms": np.median(times),
                "99th percentile": np.percentile(times, 99),
            }
        ]

    return measure


def from_host() -> Measure:
    """Pinned and ordinary memory, beside the rate of one plain upload from each."""
    tracker, pageable = _make("robust"), _footage("cpu", 1000)[0]
    kinds = {"pinned tensors": pageable.pin_memory(), "NumPy arrays": pageable.numpy()}
    _rate(tracker, 256, 60, kinds["NumPy arrays"])

    def upload(frames: Any) -> float:
        return len(frames) / min(timed(lambda: torch.as_tensor(frames).cuda())[0] for _ in range(3))

    return lambda: [
        {"memory": kind} | _rate(tracker, 256, 600, frames) | {"upload, frames/s": upload(frames)}
        for kind, frames in kinds.items()
    ]


def _finished(work: Callable[[], Any]) -> float:
    def to_the_end() -> None:
        work()
        torch.cuda.synchronize()

    return min(timed(to_the_end)[0] for _ in range(5))


def floors() -> Measure:
    """What the card's bandwidth and float32 arithmetic allow, and Lucas-Kanade on every core."""
    frames, points = _footage("cpu", 400)

    def measure() -> list[dict[str, Any]]:
        block = torch.rand(8192, 8192, device="cuda")
        bandwidth = 2 * block.nbytes * 20 / _finished(lambda: [block.clone() for _ in range(20)])
        arithmetic = 2 * 8192**3 / _finished(lambda: block @ block)
        rows: list[dict[str, Any]] = []
        for name in TRACKERS:
            model, start = _make(name, device="cpu")._model, torch.as_tensor(points[:4]).float()
            crops = frames[:4, : model.crop_size, : model.crop_size].contiguous()
            state, sizes = model.start(crops, model.place(start), start, start), []  # type: ignore[var-annotated]
            with FlopCounterMode(display=False) as counter:
                after = model.step(state, crops, torch.arange(4))
            map_state(
                lambda old, new, s=sizes: s.append(old.nbytes * (1 + (new is not old))),
                state,
                after,
            )
            face = (model.crop_size * eye_distance(points[0]) / EYE_DISTANCE) ** 2
            moved, flops = face + sum(sizes) / 4, counter.get_total_flops() / 4
            floor = min(bandwidth / moved, arithmetic / flops)
            rows.append(
                {
                    "what": f"floor: {name}",
                    "kB": moved / 1e3,
                    "MFLOP": flops / 1e6,
                    "frames/s": floor,
                }
            )
        cv2.setNumThreads(1)
        clips = [(frames[i : i + 300].numpy(), points[i]) for i in range(64)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            seconds, _ = timed(lambda: list(pool.map(lambda clip: lucas_kanade(*clip), clips)))
        card = f"the card: {bandwidth / 1e12:.2f} TB/s, {arithmetic / 1e12:.0f} TFLOP/s"
        return [
            *rows,
            {"what": "Lucas-Kanade, all cores", "frames/s": 64 * 300 / seconds},
            {"what": card},
        ]

    return measure


def curves() -> Measure:
    """The default robust tracker against batch size and particle count."""
    cases = [(96, clips) for clips in (1, 16, 256, 1024)] + [
        (n, 256) for n in (24, 384, 1536, 6144)
    ]
    trackers = [_make("robust", num_particles=n, batch_size=clips) for n, clips in cases]
    _rate(trackers[0], 1, 3)
    return lambda: [
        {"particles": particles} | _rate(tracker, clips, 200)
        for (particles, clips), tracker in zip(cases, trackers, strict=True)
    ]


def videos() -> Measure:
    """The whole command beside decoding alone, if PyAV and the face networks are at hand."""
    if find_spec("av") is None or not (models_folder() / REFINED_MESH).exists():
        return lambda: [{"what": "left out: it needs PyAV and the face networks"}]
    scratch, cores = tempfile.TemporaryDirectory(), os.cpu_count() or 1
    files, _ = write_videos(Path(scratch.name, "videos"), count=32 * cores, frames=900, distinct=2)

    def measure() -> list[dict[str, Any]]:
        with scratch:
            works = {
                "decoding alone": lambda: decode_all(files, cores),
                "torchtrack run": lambda: run_command(
                    "run", files[0].parent, "-o", Path(scratch.name, "out")
                ),
            }
            return [
                {"what": what, "videos": len(files), "frames/s": 900 * len(files) / timed(work)[0]}
                for what, work in works.items()
            ]

    return measure
