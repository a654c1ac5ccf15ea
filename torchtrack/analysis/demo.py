"""The demo: a synthetic smile, run as any clip would be, and one picture of the result."""

import os
from typing import Any

import numpy as np

from torchtrack.analysis.api import analyze
from torchtrack.analysis.methods import PointMethod
from torchtrack.analysis.overview import SummaryRow
from torchtrack.analysis.results import Result
from torchtrack.analysis.run import FolderRun
from torchtrack.io.clip import Clip
from torchtrack.io.encode import write_video
from torchtrack.io.frames import open_clip
from torchtrack.io.output import OutputFolder
from torchtrack.synthetic import make_clip
from torchtrack.viz.colours import series_colours
from torchtrack.viz.marks import Layer, draw_marks, marks_of

_NAME = "synthetic-smile"
_VIDEO, _PICTURE = f"{_NAME}.mp4", "demo.png"


def run_demo(output: str | os.PathLike[str]) -> list[SummaryRow]:
    """Write the clip, all that `run --overlay` makes of it, and `demo.png`."""
    folder = OutputFolder(output, command=PointMethod.command)
    clip = Clip(folder.root / _VIDEO, name=_NAME)
    with folder.reserve([_VIDEO, _PICTURE]), folder.write(_VIDEO) as path:
        write_video(path, make_clip("happiness", frames=75, course="return").frames)
    rows = FolderRun([clip], PointMethod(), output, overlay=True, remark="synthetic").run()
    [result] = analyze([clip.path])
    with folder.reserve([_PICTURE]), folder.write(_PICTURE) as path:
        _draw(result, path)
    return rows


def _draw(result: Result, path: os.PathLike[str]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10.5, 3.4), layout="constrained")
    figure.suptitle(f"A synthetic clip, read as {result.emotion}")
    faces, curves = figure.subfigures(1, 2, width_ratios=[4, 6], squeeze=False)[0]
    _draw_curves(result, curves)
    frames = {key.name: key.frame for key in result.key_frames()}
    with open_clip(result.input, colour=True) as reader:
        images = reader.pick(result.tracks.timestamps[list(frames.values())].tolist())
    for axes, (name, at), image in zip(faces.subplots(1, 2), frames.items(), images, strict=False):
        image, marks = np.array(image), marks_of(result.tracks, at)
        draw_marks([Layer(image)], marks)
        (x, y), reach = marks.mean(0), 0.85 * np.ptp(marks, axis=0).max()
        axes.imshow(image)
        axes.set(xlim=(x - reach, x + reach), ylim=(y + 1.25 * reach, y - 1.05 * reach))
        axes.set_title(f"{name}, frame {at}", size=10)
        axes.set_axis_off()
    figure.savefig(path, dpi=100)


def _draw_curves(result: Result, figure: Any) -> None:
    reading, units = result.reading, result.movements.action_units
    chances = dict(zip(reading.classes, reading.frame_probabilities.T, strict=True))
    panels = {
        "probability": {name: chances[name] for name in ("happiness", "neutral")},
        "action units": {name: units[name] for name in ("AU06", "AU12", "AU25")},
        "degrees": result.movements.pose,
    }
    for axes, (label, series) in zip(figure.subplots(3, sharex=True), panels.items(), strict=True):
        for name, colour in series_colours(series).items():
            axes.plot(result.tracks.timestamps, series[name], color=colour, label=name)
        axes.set_ylabel(label)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    axes.set_xlabel("seconds")
    figure.align_ylabels()
