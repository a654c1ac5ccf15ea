"""A clip's class probabilities and tracking confidence over time, as SVG or with matplotlib."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtrack.viz.colours import CONFIDENCE, class_colours

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

    from torchtrack.tracks import PartTracks, Tracks

_WIDTH, _HEIGHT, _LEFT, _RIGHT = 480, 140, 26, 464
_TOP, _CURVES_END, _STRIP_START, _BOTTOM = 14, 92, 102, 124


@dataclass(frozen=True)
class Timeline:
    """Values from 0 to 1 at each of `times`, as plain lists. NaN marks a gap.

    Attributes:
        curves: Each class's probability.
        marks: The times of named frames.
    """

    times: list[float]
    confidence: list[float]
    curves: dict[str, list[float]]
    marks: dict[str, float]

    @classmethod
    def of(
        cls,
        tracks: "Tracks | PartTracks",
        *,
        curves: Mapping[str, Any] | None = None,
        neutral_frame: int | None = None,
        peak_frame: int | None = None,
        samples: int = 220,
    ) -> "Timeline":
        """At most `samples` values a curve. Each keeps the most telling of the frames it covers."""
        times = tracks.timestamps.numpy()
        starts = np.unique(np.linspace(0, len(times) - 1, samples).round().astype(int))
        sureness = tracks.score if hasattr(tracks, "score") else tracks.confidence

        def reduce(values: Any, extreme: np.ufunc) -> list[float]:
            return extreme.reduceat(np.asarray(values, np.float64), starts).round(3).tolist()

        frames = {"neutral": neutral_frame, "peak": peak_frame}
        return cls(
            times[starts].tolist(),
            reduce(np.where(tracks.success.numpy(), sureness.numpy(), 0), np.fmin),
            {
                name: reduce(values, np.fmin if name == "neutral" else np.fmax)
                for name, values in (curves or {}).items()
            },
            {name: float(times[at]) for name, at in frames.items() if at is not None},
        )

    def to_svg(self) -> str:
        start, end = min(self.times), max(self.times)
        scale = (_RIGHT - _LEFT) / (end - start or 1)
        xs = [round(_LEFT + (time - start) * scale, 1) for time in self.times]
        strip_start = _STRIP_START if self.curves else _TOP
        parts = [_panel(strip_start, _BOTTOM), _text(_LEFT - 3, _BOTTOM - 7, "conf.", "end")]
        parts.append(_curve("confidence", CONFIDENCE, xs, self.confidence, strip_start, _BOTTOM))
        if self.curves:
            parts += [_panel(_TOP, _CURVES_END), _text(_LEFT - 3, _TOP + 7, "1", "end")]
            parts.append(_text(_LEFT - 3, _CURVES_END, "0", "end"))
        for name, colour in class_colours(self.curves).items():
            if any(value > 0.02 for value in self.curves[name]):
                parts.append(_curve(name, colour, xs, self.curves[name], _TOP, _CURVES_END))
        places = {name: round(_LEFT + (time - start) * scale) for name, time in self.marks.items()}
        for order, (name, x) in enumerate(sorted(places.items(), key=lambda mark: mark[1])):
            parts.append(f'<path class="mark" d="M{x} {_TOP}V{_BOTTOM}"/>')
            is_crowded = len(places) > 1 and np.ptp(list(places.values())) < 36
            anchor = ("end", "start")[order] if is_crowded else "middle"
            parts.append(_text(x + (4 * order - 2) * is_crowded, _TOP - 4, name, anchor))
        for share, anchor in ((0, "start"), (0.5, "middle"), (1, "end")):
            seconds = f"{start + share * (end - start):.1f} s"
            parts.append(_text(_LEFT + share * (_RIGHT - _LEFT), _HEIGHT - 4, seconds, anchor))
        return (
            f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="timeline">'
            f"{''.join(parts)}</svg>"
        )

    def plot(self, figure: "Figure | SubFigure") -> None:
        """Draw on an empty matplotlib figure."""
        upper, lower = figure.subplots(2, sharex=True, height_ratios=[3.5, 1])
        colours = class_colours(self.curves)
        lines = [
            upper.plot(self.times, self.curves[name], color=colours[name], label=name)[0]
            for name in colours
        ]
        lower.plot(self.times, self.confidence, color=CONFIDENCE, label="confidence")
        for axes, label in ((upper, "probability"), (lower, "confidence")):
            axes.set(ylim=(-0.04, 1.04), ylabel=label)
            axes.spines[["top", "right"]].set_visible(False)
            for time in self.marks.values():
                axes.axvline(time, color="black", linestyle=":", linewidth=1)
        for name, time in self.marks.items():
            upper.text(time, 1.06, name, horizontalalignment="center")
        lower.set_xlabel("seconds")
        if lines:
            names = [name.replace("$", r"\$") for name in colours]
            upper.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _panel(top: int, bottom: int) -> str:
    return f'<rect x="{_LEFT}" y="{top}" width="{_RIGHT - _LEFT}" height="{bottom - top}"/>'


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(text)}</text>'


def _curve(
    name: str, colour: str, xs: list[float], values: list[float], top: int, bottom: int
) -> str:
    path = ""
    for is_known, run in groupby(zip(xs, values, strict=True), lambda pair: pair[1] == pair[1]):
        if is_known:
            vertices = (f"{x:g} {round(bottom - value * (bottom - top))}" for x, value in run)
            path += f"M{' '.join(vertices)}h0"  # h0 makes a lone value show as a dot
    return f'<path stroke="{colour}" d="{path}"><title>{escape(name)}</title></path>'
