"""The part tracker on the Dudek sequence, by the paper's protocol and as it ships."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from filelock import FileLock
from hydra.utils import to_absolute_path
from torch import Tensor

from torchtrack import InputError, PartTracker, PartTracks
from torchtrack.config import check_count
from torchtrack.io.atomic import atomic_path
from torchtrack.io.frames import open_clip
from torchtrack.io.record import Record
from torchtrack.landmarks import INDEX, eye_distance
from torchtrack.parts import train_parts
from torchtrack.parts.boxes import KINDS, LIPS, PART_KINDS, BoxRule, from_corner, overlap
from torchtrack.parts.classifiers import load_classifiers
from torchtrack.svm import save_model
from torchtrack.tracks import PART_MODELS

from . import part_plots, part_references
from .job import Job, Row

Variants = dict[str, dict[str, Any]]


def _once(job: Job, name: str, record: Record, write: Callable[[Path], object]) -> Path:
    """A file in the cache. The first job to ask writes it, while the others wait."""
    path = job.cache / f"parts-{record.key[:12]}-{name}"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write(path)
    return path


def _cached(job: Job, name: str, record: Record, compute: Callable[[], np.ndarray]) -> np.ndarray:
    def write(path: Path) -> None:
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.save(file, compute())

    return np.load(_once(job, f"{name}.npy", record, write))


def _save_blind_model(path: Path) -> None:
    """Every box gets a probability of 0.12, which neither restarts nor renews anything."""
    model, flat = load_classifiers(None), {"slope": torch.zeros(1), "bias": torch.full((1,), -2.0)}
    svms = {kind: replace(svm, **flat) for kind, svm in model.svms.items()}
    save_model(path, replace(model, svms=svms))


def accuracy(boxes: Tensor, true: Tensor) -> Tensor:
    """Coverage and IoU (2, T, 7): 0 where there is no box, and NaN where there is no true one."""
    return torch.stack(overlap(boxes, true)).nan_to_num(0).where(true.isfinite().all(-1), torch.nan)


def _measures(scores: Tensor, every: int, kinds: tuple[str, ...]) -> Row:
    """The means over every `every`-th frame: of the three main parts, and of each kind."""
    groups = {f"{kind}_": [own == kind for own in PART_KINDS] for kind in kinds}
    if "upper" in kinds:
        groups = {"": [part <= LIPS for part in range(len(PART_KINDS))]} | groups
    row: Row = {
        prefix + name: float(values[::every, parts].nanmean())
        for prefix, parts in groups.items()
        for name, values in zip(("coverage", "iou"), scores, strict=True)
    }
    return row | {"lips_iou_all_frames": float(scores[1, :, LIPS].nanmean())}


def _gaps(points: np.ndarray) -> np.ndarray:
    """How far the middles of the brows are from the upper lids, in eye distances."""
    gaps = []
    for side in ("left", "right"):
        inner, outer, lid = (
            points[:, INDEX[f"{name}_{side}"]] for name in ("brow_inner", "brow_outer", "lid_upper")
        )
        gaps.append(np.linalg.norm((inner + outer) / 2 - lid, axis=1))
    return np.mean(gaps, 0) / eye_distance(points)


def _five_wins(tracks: PartTracks) -> np.ndarray:
    return np.where(tracks.success, tracks.model == PART_MODELS.index("five"), np.nan)


def run(
    job: Job,
    *,
    folder: str | None,
    peer_python: str | None,
    frames: int,
    every: int,
    paper: Variants,
    shipped: Variants,
    blind: Variants,
) -> list[Row]:
    """`paper`, `shipped` and `blind` map each tracker's name to the settings that it changes."""
    check_count("experiment.frames", frames, 2, 100_000)
    check_count("experiment.every", every, 1, frames)
    data = Path(to_absolute_path(folder or "."))
    video, marks = data / "dudek" / "dudek.mp4", data / "dudek" / "points.csv"
    if not (video.is_file() and marks.is_file()):
        raise InputError(
            "set TORCHTRACK_DATA or experiment.folder to the folder of dudek/ and imm/"
        )
    with open_clip(video) as reader:
        clip = np.stack(reader.read(frames)[0])
    record = Record.of({"frames": len(clip)}, clip=video, points=marks)
    seen = _cached(job, "network", record, lambda: part_references.network_points(clip))
    true, gaps = part_references.true_boxes(marks, seen), _gaps(seen)

    settings = {name: asdict(job.tracker.changed(**changes)) for name, changes in shipped.items()}
    flat = {"model": str(_once(job, "blind.npz", Record.of({}), _save_blind_model))}
    settings |= {
        name: asdict(job.tracker.changed(**flat | changes)) for name, changes in blind.items()
    }
    if paper:
        imm = Record.of({}, **{path.name: path for path in sorted((data / "imm").glob("*.asf"))})
        model = _once(job, "imm.npz", imm, lambda path: train_parts(data / "imm", path))
        protocol = {"detector": "adaboost", "model": str(model)}
        settings = {
            name: asdict(job.tracker.changed(**protocol | changes))
            for name, changes in paper.items()
        } | settings

    rows: list[Row] = []
    scores, wins = {}, {}
    for name, options in settings.items():
        [tracks] = PartTracker(**options).track([clip])
        scores[name] = accuracy(from_corner(tracks.boxes), true)
        kinds = KINDS if options["mode"] in ("five", "joint") else KINDS[:2]
        rows.append(
            {"tracker": name, **_measures(scores[name], every, kinds), "restarts": tracks.restarts}
        )
        if options["mode"] in ("best", "joint") and name not in blind:
            wins[name] = _five_wins(tracks)
            rows[-1]["five_wins"] = float(np.nanmean(wins[name]))
            if np.nanstd(wins[name]) > 0:
                rows[-1]["gap_correlation"] = pd.Series(wins[name]).corr(pd.Series(gaps))

    haar = _cached(job, "haar", record, lambda: part_references.haar_points(clip))
    baselines = {
        name: BoxRule()(torch.from_numpy(points).float())
        for name, points in (("Haar box", haar), ("network in every frame", seen))
    }
    if peer_python:
        csrt = _cached(
            job, "csrt", record, lambda: part_references.csrt_boxes(peer_python, video, true)
        )
        baselines["CSRT"] = torch.from_numpy(csrt)
    else:
        print("CSRT is left out: set TORCHTRACK_PEER_PYTHON to a Python with opencv-contrib-python")
    for name, boxes in baselines.items():
        scores[name] = accuracy(boxes, true)
        # The network's eyes and brows are the truth itself.
        kinds = ("lips",) if name.startswith("network") else KINDS
        rows.append({"tracker": name, **_measures(scores[name], every, kinds)})

    curves = {
        name: values[:, ::every, : LIPS + 1].nanmean(-1).numpy() for name, values in scores.items()
    }
    titles = {
        "The paper's protocol": [*paper],
        "Shipped models": [*shipped],
        "Baselines": [*baselines],
    }
    groups = {
        title: {name: curves[name] for name in names} for title, names in titles.items() if names
    }
    shown = {name: values for name, values in wins.items() if name in paper} or wins
    if {"three", "five"} <= set(scores):
        lead = (scores["five"] - scores["three"])[1, :, :LIPS].mean(-1).numpy()
        shown["five alone has a higher IoU on the upper parts than three alone"] = np.heaviside(
            lead, np.nan
        )
    plots = {"accuracy": part_plots.accuracy_plot(np.arange(0, len(clip), every), groups)}
    if shown:
        plots["gap"] = part_plots.gap_plot(gaps, shown)
    for name, figure in plots.items():
        with atomic_path(job.output / f"{name}.png") as partial:
            figure.savefig(partial, format="png", dpi=110)
    return rows
