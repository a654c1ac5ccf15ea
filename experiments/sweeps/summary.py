"""A sweep's one table and one plot. For a sweep that ended early:

python -m experiments.sweeps.summary multirun/DATE/TIME
"""

import argparse
import json
from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import Any

import pandas as pd
from hydra.experimental.callback import Callback
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from omegaconf import DictConfig

from torchtrack.config import check_choice
from torchtrack.errors import InputError
from torchtrack.io.atomic import atomic_path
from torchtrack.io.tables import write_rows

from .job import METRICS_VERSION

PARTICLES = "tracker.num_particles"
# Settings that repeat or divide a measurement, and numbers that add up over shards.
_REPEATS = ("seed", "tracker.seed", "shard.index")
_COUNTS = ("clips", "failed")
_ERRORS = ("error", "last_frame_error", "anchor_miss", "seed_spread")
_UNITS = dict.fromkeys(_ERRORS, ", % of eye distance")


def read_sweep(folder: Path) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Every job's rows, the columns that tell the measurements apart, and the measured columns."""
    # Hydra writes this file as a sweep starts: older results are another sweep's.
    started = (folder / "multirun.yaml").stat().st_mtime
    paths = [path for path in folder.glob("*/metrics.json") if path.stat().st_mtime >= started]
    settings, rows = [], []
    for path in sorted(paths, key=lambda path: (len(path.parent.name), path)):
        record = json.loads(path.read_text())
        if record["version"] > METRICS_VERSION:
            raise InputError(f"{path}: a newer torchtrack wrote this; upgrade")
        overrides = {key: text for key, text in record["overrides"].items() if key not in _REPEATS}
        settings += [overrides | {"seed": record["seed"]}] * len(record["rows"])
        rows += record["rows"]
    if not rows:
        raise InputError(f"{folder}: no job has finished")
    given, results = pd.DataFrame(settings), pd.DataFrame(rows)
    metrics = list(results.select_dtypes("number"))
    swept = [key for key in given if key != "seed" and given[key].nunique() > 1]
    swept += [key for key in results if key not in metrics]
    frame = given.drop(columns=results.columns, errors="ignore").join(results)
    frame[swept] = frame[swept].fillna("")
    return frame, swept, metrics


def tabulate(frame: pd.DataFrame, swept: list[str], metrics: list[str]) -> pd.DataFrame:
    """Shards are pooled by their clips; then each metric's mean and deviation over the seeds."""
    keys = [frame[key] for key in swept] or [pd.Series("all", frame.index, name="runs")]
    weights = frame["clips"].fillna(1) if "clips" in frame else pd.Series(1, frame.index)
    total, mass = (
        values.mul(weights, axis=0).groupby([*keys, frame["seed"]], sort=False).sum()
        for values in (frame[metrics], frame[metrics].notna())
    )
    counts = [name for name in _COUNTS if name in metrics]
    runs = total / mass
    runs[counts] = frame[counts].groupby([*keys, frame["seed"]], sort=False).sum()
    seeds = runs.groupby([key.name for key in keys], sort=False)
    table = {"seeds": seeds.size()}
    for name in metrics:
        if name in counts:
            table[name] = seeds[name].max().astype(int)
        else:
            table |= {name: seeds[name].mean(), f"{name}_sd": seeds[name].std()}
    return pd.DataFrame(table).reset_index()


def plot(table: pd.DataFrame, swept: list[str]) -> Figure:
    """A panel for each metric: against the particle count if that was swept, and else as bars."""
    metrics = [name for name in table if f"{name}_sd" in table]
    metrics.sort(key=lambda name: name not in _ERRORS)
    others = [key for key in swept if key != PARTICLES]
    names = pd.Series([", ".join(row) for row in table[others].to_numpy()], table.index)
    columns = min(len(metrics), 4 if len(metrics) in (4, 7, 8) else 3)
    rows = ceil(len(metrics) / columns)
    height = 2.9 if PARTICLES in swept else 1.3 + 0.28 * len(table)
    figure = Figure((1.5 + 3.6 * columns, height * rows + 0.3), layout="constrained")
    figure.suptitle("Mean and standard deviation over seeds", fontsize=10)
    for index, metric in enumerate(metrics):
        axes = figure.add_subplot(rows, columns, index + 1)
        label, spread = metric.replace("_", " ") + _UNITS.get(metric, ""), table[f"{metric}_sd"]
        if PARTICLES not in swept:
            axes.barh(table.index, table[metric], xerr=spread.fillna(0))
            axes.set_yticks(table.index, names.where([index % columns == 0] * len(names), ""))
            axes.set_ylim(len(table) - 0.5, -0.5)
            axes.set_xlabel(label)
            continue
        particles = table[PARTICLES].astype(int).sort_values()
        for name, line in particles.groupby(names, sort=False):
            values, bars = table[metric][line.index], spread[line.index].fillna(0)
            axes.errorbar(line, values, bars, marker="o", capsize=3, label=name)
        axes.set(xscale="log", xlabel="particles", ylabel=label)
        axes.set_xticks(particles.unique(), map(str, particles.unique()))
        if metric in _ERRORS and table[metric].max() > 10 * table[metric].min() > 0:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
        else:
            axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.minorticks_off()
        if others and not index:
            axes.legend(title=", ".join(others), fontsize=8)
    return figure


def summarise(folder: Path, only: Sequence[str] = ()) -> None:
    """Write `summary.csv` and `summary.png` of all metrics or `only` some, and print the table."""
    frame, swept, metrics = read_sweep(folder)
    for name in only:
        check_choice("a metric", name, metrics)
    metrics = list(only) or metrics
    table = tabulate(frame, swept, metrics)
    with atomic_path(folder / "summary.csv") as partial:
        write_rows(partial, list(table), table.to_dict("records"))
    print(table.dropna(axis=1, how="all").round(3).to_string(index=False))
    if set(metrics) - set(_COUNTS):
        with atomic_path(folder / "summary.png") as partial:
            plot(table, swept).savefig(partial, format="png", dpi=110)
        print(f"The table and the plot: {folder / 'summary.csv'}, {folder / 'summary.png'}")


class Summarise(Callback):
    """Ends every sweep with `summarise`."""

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        summarise(Path(config.hydra.sweep.dir))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("metrics", nargs="*", help="by default, all")
    arguments = parser.parse_args()
    try:
        summarise(arguments.folder, arguments.metrics)
    except (InputError, OSError) as error:
        parser.error(str(error))
