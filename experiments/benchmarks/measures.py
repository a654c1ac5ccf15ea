"""Measure the head pose, the measures, the action units and the blinks on real faces.

python -m experiments.benchmarks.measures $TORCHTRACK_DATA [turns smiles emotions videos still cost]
"""

import argparse
import io
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from experiments.benchmarks.measuring import show
from experiments.models import ferplus
from experiments.models.fit_typical_face import fit_turning, pointing_photographs, read_rgb
from experiments.models.unit_faces import DISPLAYS
from torchtrack import EmotionClassifier, PointTracker, Tracks, analyze
from torchtrack.analysis.columns import DECIMALS
from torchtrack.cli import main as command
from torchtrack.io.tables import write_columns
from torchtrack.measures import ACTION_UNITS, ANGLES, AU_PRESENT, MEASURES, measure
from torchtrack.measures.movements import COLUMNS
from torchtrack.measures.posing import mesh_heads
from torchtrack.measures.rotations import Array
from torchtrack.measures.typical import typical_face
from torchtrack.tracks import NeutralFace

MISSED = 45
BLENDSHAPES = {
    "AU01": "browInnerUp",
    "AU02": "browOuterUp",
    "AU04": "browDown",
    "AU12": "mouthSmile",
    "AU26": "jawOpen",
}
# A blendshape varies in a video if its standard deviation is over this.
VARIES = 0.1
# An emotion counts as showing a unit, or as lacking it, by the unit's chance in its prototype.
SHOWS, LACKS = 0.6, 0.15
PER_EMOTION = 150


def track(clips: Iterable[Any]) -> list[Tracks]:
    return PointTracker().track(list(clips))


def against(photographs: Sequence[Tracks], neutrals: Sequence[Tracks] | None) -> pd.DataFrame:
    """Each photograph's movements from its neutral one, or else from the typical face."""
    rows = []
    for at, own in enumerate(photographs):
        has_neutral = neutrals is not None and neutrals[at].success.all()
        neutral = {0: NeutralFace(neutrals[at], np.array([0]))} if has_neutral and neutrals else {}
        rows.append(measure(own, neutral).table[0])
    return pd.DataFrame(rows, columns=list(COLUMNS))


def imm(data: Path, kinds: str) -> list[Tracks]:
    """IMM's photographs of some kinds, one kind after the other."""
    return track(path for kind in kinds for path in sorted((data / "imm").glob(f"*-{kind}?.jpg")))


def _changes(name: str, turned: pd.DataFrame) -> dict[str, Any]:
    present = (turned[list(ACTION_UNITS)] >= pd.Series(AU_PRESENT)).to_numpy().mean()
    medians = turned[[*MEASURES, "intensity", "asymmetry"]].abs().median()
    return {"median change": name, **medians.to_dict(), "units present, %": 100 * present}


def turns(data: Path) -> None:
    """The pose's error on Pointing'04, and what a turn does to a neutral face's measures."""
    paths, labels = pointing_photographs(data)
    photographs, people = track(paths), np.array([path.name.split("_")[0] for path in paths])
    frontal = [np.flatnonzero((people == each) & ~labels.any(1))[0] for each in people]
    neutrals = [photographs[at] for at in frontal]
    measured = against(photographs, neutrals)
    angles = measured[["yaw", "pitch"]].to_numpy()
    rows = []
    for name, errors in (
        ("the labels", angles - labels),
        ("the labels, from each person's frontal photograph", angles - angles[frontal] - labels),
    ):
        yaw, pitch = np.nan_to_num(np.abs(errors), nan=MISSED).mean(0)
        rows.append({"mean error against": name, "yaw": yaw, "pitch": pitch})
    show(rows)

    # The shipped correction for turns was fitted on these people, so refit it without each.
    turned, turning = (np.abs(labels) == (30, 0)).all(1), typical_face().turning
    found = np.flatnonzero(measured["yaw"].notna())
    meshes = [own.meshes.values[0] for at in found if (own := photographs[at]).meshes]
    shipped, held_out = turning.copy(), []
    for person in np.unique(people):
        others, own_turns = people[found] != person, np.flatnonzero(turned & (people == person))
        turning[:] = fit_turning(mesh_heads(np.stack(meshes)[others]), people[found][others])
        held_out.append(
            against(*([each[at] for at in own_turns] for each in (photographs, neutrals)))
        )
    turning[:] = shipped
    show(
        [
            _changes("Pointing'04, 30°", measured[turned]),
            _changes("the same, each person held out", pd.concat(held_out)),
            _changes("IMM, about 28°", against(imm(data, "34"), imm(data, "1") * 2)),
        ]
    )


def _areas(name: str, showing: pd.DataFrame, lacking: pd.DataFrame) -> dict[str, Any]:
    truth = np.arange(len(showing) + len(lacking)) < len(showing)
    scores = pd.concat([showing, lacking]).fillna(0)
    areas = {unit: roc_auc_score(truth, scores[unit]) for unit in ("AU06", "AU12", "AU25")}
    return {"area under the ROC curve": name, **areas}


def smiles(data: Path) -> None:
    """How well the units tell smiles from the same people's neutral faces."""
    neutral, smiling = (
        against(track(sorted((data / "london" / name).glob("*.jpg"))), None)
        for name in ("neutral", "smiling")
    )
    calm, happy, lit = (imm(data, kind) for kind in "125")
    show(
        [
            _areas("London, each photograph alone", smiling, neutral),
            _areas("IMM, each photograph alone", against(happy, None), against(calm, None)),
            _areas("IMM, smile or side light", against(happy, calm), against(lit, calm)),
        ]
    )
    present = (neutral[list(ACTION_UNITS)] >= pd.Series(AU_PRESENT)).any(axis=1)
    print(
        f"London's neutral photographs with any unit present: {present.sum()} of {len(present)}\n"
    )


def emotions(data: Path) -> None:
    """How well each unit tells FER+'s photographs of emotions that show it from the others."""
    images, votes = ferplus.read_photographs(data / "ferplus", "PublicTest")
    names = np.array(ferplus.CLASSES)[votes.argmax(1)]
    kept = pd.Series(names).groupby(names).head(PER_EMOTION).index
    scores = against(track(ferplus.enlarge(image)[None] for image in images[kept]), None)
    rows = []
    for unit in ACTION_UNITS:
        chance = {
            name: DISPLAYS.get(name, DISPLAYS["rest"])[1].get(int(unit[2:]), (0, 0))[0]
            for name in ferplus.CLASSES
        }
        chances = np.array([chance[name] for name in names[kept]])
        clear = ((chances >= SHOWS) | (chances <= LACKS)) & scores[unit].notna()
        if shown := [name for name in chance if chance[name] >= SHOWS]:
            area = roc_auc_score(chances[clear] >= SHOWS, scores[unit][clear])
            rows.append({"unit": unit, "shown in": ", ".join(shown), "area": area})
    show(rows)


def jitter(angles: pd.Series) -> float:
    """The mean size of the second difference from frame to frame."""
    return float(angles.diff().diff().abs().mean())


def score_blinks(found: Array, marked: Array) -> tuple[int, int, int]:
    """How many marked blinks there are, how many of them were found, and how many others."""
    ours, theirs = (
        np.cumsum(np.diff(each > 0, prepend=False) & (each > 0)) * (each > 0)
        for each in (found, marked)
    )
    both = (ours > 0) & (theirs > 0)
    return int(theirs.max()), len(set(theirs[both])), int(ours.max()) - len(set(ours[both]))


def video_paths(data: Path) -> list[Path]:
    """The videos for which there is a table of MediaPipe's."""
    stems = {table.stem for table in (data / "mediapipe").glob("*.csv")}
    return sorted(path for path in data.glob("*/*") if path.stem in stems and path.suffix != ".csv")


def videos(data: Path) -> None:
    """The pose and the units beside MediaPipe's, and Talking Face's blinks."""
    paths, model, poses, units = video_paths(data), EmotionClassifier.pretrained(), [], []
    for path, tracks in zip(paths, track(paths), strict=True):
        movements = model.read(tracks).movements
        theirs = pd.read_csv(data / "mediapipe" / f"{path.stem}.csv", index_col="frame")
        ours = pd.DataFrame(movements.table, columns=list(COLUMNS)).loc[theirs.index]
        shapes = {unit: theirs.filter(like=name).mean(axis=1) for unit, name in BLENDSHAPES.items()}
        for unit, shape in shapes.items():
            if shape.std() > VARIES:
                units.append({"unit": unit, "video": path.stem, "r": ours[unit].corr(shape)})
        for angle in ANGLES[:2] if path.stem in ("dudek", "talkingface") else ():
            one, other = ours[angle], theirs[angle]
            poses.append(
                {"video": path.stem, "angle": angle, "its spread": other.std()}
                | {"r": one.corr(other), "spread of the difference": (one - other).std()}
                | {"jitter": jitter(one), "MediaPipe's jitter": jitter(other)}
            )
        if path.stem == "talkingface":
            blinks = score_blinks(
                movements.blink, pd.read_csv(path.with_name("points.csv"))["blink"].to_numpy()
            )
    show(poses)
    table = pd.DataFrame(units)
    show(
        table.pivot(index="video", columns="unit", values="r")
        .round(2)
        .astype(object)
        .fillna("")
        .reset_index()
        .to_dict("records")
    )
    show(
        [
            {
                "unit": unit,
                "videos": len(r),
                "above 0.8": (r > 0.8).sum(),
                "median": r.median(),
                "lowest": r.min(),
            }
            for unit, r in table.groupby("unit")["r"]
        ]
    )
    print("Talking Face: {} blinks marked, {} found, {} false\n".format(*blinks))


def noisy_still(image: NDArray, noise: float, seed: int, frames: int = 60) -> NDArray:
    """A photograph as a camera would film it: with new noise, in grey levels, in each frame."""
    grain = np.random.default_rng(seed).standard_normal((frames, *image.shape[:2], 1), np.float32)
    return (image + noise * grain).round().clip(0, 255).astype(np.uint8)


def still(data: Path) -> None:
    """What is read into every other one of London's neutral faces, if only noise changes it."""
    paths, rows = sorted((data / "london" / "neutral").glob("*.jpg"))[::2], []
    images = [
        cv2.resize(read_rgb(path), (360, 360), interpolation=cv2.INTER_AREA) for path in paths
    ]
    for noise in (3, 6, 10):
        results = [analyze([noisy_still(each, noise, seed)])[0] for seed, each in enumerate(images)]
        highest = np.array([np.max(list(each.movements.action_units.values())) for each in results])
        rows.append(
            {
                "noise": noise,
                "faces": len(results),
                "with a unit over 0.5": (highest > 0.5).sum(),
                "highest unit": highest.max(),
                "blinks": sum(each.movements.blinks for each in results),
            }
        )
    show(rows)


def _cpu_seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def _run(arguments: list[str]) -> None:
    with suppress(SystemExit), redirect_stdout(io.StringIO()):
        command(arguments)


def cost(data: Path) -> None:
    """The CPU time of measuring, and of writing the columns from `yaw` on, beside `run`'s."""
    path = data / "dudek" / "dudek.mp4"
    [result] = analyze(path)
    tracks, columns = result.tracks, result.columns()
    added = {name: columns[name] for name in COLUMNS[COLUMNS.index("yaw") :]}
    neutrals = {0: NeutralFace(tracks, np.arange(5))}
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["run", str(path), "-o", folder, "--workers", "1"]
        seconds = {
            "run": _cpu_seconds(lambda: _run(arguments)),
            "measuring": _cpu_seconds(lambda: measure(tracks, neutrals), 5),
            "writing": _cpu_seconds(lambda: write_columns(Path(folder, "x"), added, DECIMALS), 5),
        }
    share = 100 * (seconds["measuring"] + seconds["writing"]) / seconds["run"]
    each = {f"{name}, µs a frame": 1e6 * own / len(tracks) for name, own in seconds.items()}
    show([each | {"share, %": share}])


def main() -> None:
    parts = {part.__name__: part for part in (turns, smiles, emotions, videos, still, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.data)


if __name__ == "__main__":
    main()
