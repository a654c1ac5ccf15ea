"""The two plots of the parts experiment."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

_GAP_BINS = 5


def accuracy_plot(numbers: np.ndarray, groups: dict[str, dict[str, np.ndarray]]) -> Figure:
    """A row for each group, with each of its trackers' coverage and IoU (2, T) at these frames."""
    figure = Figure((13, 2.7 * len(groups) + 0.5), layout="constrained")
    figure.suptitle(
        "Dudek: mean over the two upper parts (model-labelled) and the lips (hand-marked)"
    )
    grid = figure.subplots(len(groups), 2, sharex=True, sharey=True, squeeze=False)
    for row, (title, trackers) in zip(grid, groups.items(), strict=True):
        for column, (axes, label) in enumerate(zip(row, ("coverage", "IoU"), strict=True)):
            for name, curves in trackers.items():
                axes.plot(numbers, curves[column], label=name, linewidth=1.2)
            axes.set(title=f"{title}: {label}", ylim=(-0.02, 1.02))
        row[0].legend(fontsize=8, loc="lower left")
    for axes in grid[-1]:
        axes.set_xlabel("frame")
    return figure


def gap_plot(gaps: np.ndarray, wins: dict[str, np.ndarray]) -> Figure:
    """How often `five` wins, by fifths of the frames. `wins` are 1, 0 or NaN for each frame."""
    table = pd.DataFrame({"gap": gaps} | wins)
    means = table.groupby(pd.qcut(table["gap"], _GAP_BINS, duplicates="drop"), observed=True).mean()
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.add_subplot()
    for name in wins:
        axes.plot(100 * means["gap"], means[name], marker="o", label=name)
    axes.set(
        title="Does the five-component model win when eye and brow are apart?",
        xlabel="upper lid to brow, % of the eye distance (model-labelled), by quintile",
        ylabel="share of frames won by five",
        ylim=(-0.02, 1.02),
    )
    axes.legend(fontsize=8)
    return figure
