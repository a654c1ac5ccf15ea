"""A clip's values over time, thinned for drawing, in the report or with matplotlib."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from torchtrack.viz.colours import CONFIDENCE, series_colours

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

# The panels whose values lie from 0 to 1. The report draws only their means.
EMOTION, TRACKING = "emotion", "confidence"
_LEVELS, _GAP = 254, 255


@dataclass(frozen=True, eq=False)
class Chart:
    """S series in N steps of one or more frames. NaN marks a step with no value.

    Attributes:
        edges: (N + 1,) the time at which each step starts, and that at which the last one ends.
        panels: The names of the series, in order, by the panel that shows them.
        mean: (S, N) each series' mean over each step.
        spread: (2, S, N) its least and greatest value there; None if each step is one frame.
        marks: The times of named frames.
    """

    edges: NDArray[np.float64]
    panels: dict[str, list[str]]
    mean: NDArray[np.floating]
    spread: NDArray[np.floating] | None
    marks: dict[str, float]

    @classmethod
    def of(
        cls,
        times: NDArray[np.float64],
        panels: Mapping[str, Mapping[str, Any]],
        *,
        marks: Mapping[str, float] | None = None,
        steps: int = 160,
    ) -> "Chart":
        """Thin series (T,), given by panel and name, to at most `steps` steps."""
        values = np.array([each for panel in panels.values() for each in panel.values()], "f4")
        spread, starts = None, np.arange(len(times))
        if len(times) > steps:
            starts = np.arange(steps) * len(times) // steps
            spread = np.stack([each.reduceat(values, starts, 1) for each in (np.fmin, np.fmax)])
            known = ~np.isnan(values)
            counts = np.add.reduceat(known, starts, 1, dtype=np.float32)
            sums = np.add.reduceat(np.where(known, values, 0), starts, 1)
            values = sums / np.where(counts, counts, np.nan)
        end = times[-1] + (times[-1] - times[0]) / max(len(times) - 1, 1)
        names = {name: list(panel) for name, panel in panels.items()}
        return cls(np.append(times[starts], end), names, values, spread, dict(marks or {}))

    def pack(self) -> dict[str, Any]:
        """JSON values for the report's script, with a byte for each number."""
        layers = self.mean[None] if self.spread is None else np.stack([self.mean, *self.spread])
        low = np.nan_to_num(np.fmin.reduce(layers, (0, 2)))
        step = np.fmax((np.fmax.reduce(layers, (0, 2)) - low) / _LEVELS, 1e-4)
        levels = np.rint((layers - low[:, None]) / step[:, None])
        levels = np.where(np.isnan(levels), _GAP, levels).astype(np.uint8)
        scales = np.stack([low, step]).astype("<f4")
        return {
            "edges": self.edges.round(3).tolist(),
            "panels": self.panels,
            "marks": self.marks,
            "data": base64.b64encode(scales.tobytes() + levels.tobytes()).decode(),
        }

    def plot(self, figure: "Figure | SubFigure") -> None:
        """Draw the probabilities and the confidence on an empty matplotlib figure."""
        upper, lower = figure.subplots(2, sharex=True, height_ratios=[3.5, 1])
        keys = [(panel, name) for panel, names in self.panels.items() for name in names]
        series, times = dict(zip(keys, self.mean, strict=True)), self.edges[:-1]
        colours = series_colours(self.panels[EMOTION])
        lines = [
            upper.plot(times, series[EMOTION, name], color=colour, label=name)[0]
            for name, colour in colours.items()
        ]
        lower.plot(times, series[TRACKING, TRACKING], color=CONFIDENCE, label=TRACKING)
        for axes, label in ((upper, "probability"), (lower, TRACKING)):
            axes.set(ylim=(-0.04, 1.04), ylabel=label)
            axes.spines[["top", "right"]].set_visible(False)
            for time in self.marks.values():
                axes.axvline(time, color="black", linestyle=":", linewidth=1)
        for name, time in self.marks.items():
            upper.text(time, 1.06, name, horizontalalignment="center")
        lower.set_xlabel("seconds")
        names = [name.replace("$", r"\$") for name in colours]
        upper.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
