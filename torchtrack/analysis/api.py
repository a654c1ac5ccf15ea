"""`analyze`: clips in, results out, with nothing written."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from torchtrack.analysis.methods import PointMethod
from torchtrack.analysis.results import Result
from torchtrack.analysis.sources import Source, group_by_recording
from torchtrack.emotion import EmotionClassifier
from torchtrack.errors import InputError
from torchtrack.io.frames import is_one_clip, open_clip
from torchtrack.io.inputs import find_clips
from torchtrack.io.pointfiles import assign_points
from torchtrack.io.tables import is_dataframe
from torchtrack.landmarks import NUM_POINTS
from torchtrack.tracks import Tracks

_MOST_WARNINGS = 10


def analyze(
    inputs: Any,
    *,
    points: Any = None,
    baseline: Any = None,
    model: EmotionClassifier | str | os.PathLike[str] | None = None,
    neutral_frame: int | None = None,
    **settings: Any,
) -> list[Result]:
    """Track each clip's 18 points, measure the face's movements and name its emotion.

    Args:
        inputs: A video, frame folder, tree, manifest, DataFrame or array of frames, or a list.
        points: The first frame's points: an array (18, 2), a file or None, or a list with one for
            each clip; or a folder, as for `--points`. By default the face is found.
        baseline: A recording that shows the person at rest, as a path, an array or `Tracks`, or a
            list with one or None for each clip. A manifest's own baselines come first.
        model: A classifier or its file, in place of the pretrained one.
        neutral_frame: The frame that the others are compared with.
        settings: Those of `PointTracker`, such as `face` and `fps`.

    Returns:
        A result for each clip, in order; with `face="all"`, for each person in each clip. A file
        that fails does not stop the others: it gives a warning, and a result whose `status` and
        `message` say why.
    """
    if baseline is not None and neutral_frame is not None:
        raise InputError("give a neutral frame or a baseline, not both")
    method = PointMethod(model=model, neutral_frame=neutral_frame, **settings)
    sources = _with_baselines(_sources(inputs, points), baseline)
    if note := method.prepare(sources):
        warnings.warn(note, stacklevel=2)
    groups = group_by_recording(sources)
    finished = {}
    for _, results in method.stream(sources, groups, range(len(groups))):
        for index, each in results.items():
            if isinstance(each, InputError):
                each = [method.unreadable(sources[index], each)]
            finished[index] = each
    ordered = [result for index in range(len(sources)) for result in finished[index]]
    failed = [result for result in ordered if result.status != "ok"]
    for result in failed[:_MOST_WARNINGS]:
        cause = result.message.removeprefix(f"{result.input}: ")
        warnings.warn(f"{result.input}: {cause}", stacklevel=2)
    if more := failed[_MOST_WARNINGS:]:
        warnings.warn(f"{len(more):,} more clips failed; see each result's message", stacklevel=2)
    return ordered


def _is_listing(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) or is_dataframe(value)


def _sources(inputs: Any, points: Any) -> list[Source]:
    is_lone = _is_listing(inputs) or is_one_clip(inputs) or not isinstance(inputs, Iterable)
    inputs = [inputs] if is_lone else list(inputs)
    if isinstance(points, str | os.PathLike) and all(map(_is_listing, inputs)):
        return list(map(Source.of, assign_points(find_clips(inputs), points)))
    sources: list[Source] = []
    for index, each in enumerate(inputs):
        if _is_listing(each):
            sources += map(Source.of, find_clips([each]))
        else:
            open_clip(each)  # a wrong array is a fault in the caller's code, so it raises
            sources.append(Source(f"array {index}", each))
    if points is None:
        return sources
    if isinstance(points, str | os.PathLike) or _is_one_set(points):
        points = [points]
    for each in _one_each("points", points, sources):
        if not isinstance(each, str | os.PathLike | None) and len(each) != NUM_POINTS:
            raise InputError(
                f"expected {NUM_POINTS} points; got {len(each)}, which only `PointTracker` takes"
            )
    return [replace(source, points=each) for source, each in zip(sources, points, strict=True)]


def _is_one_set(points: Any) -> bool:
    """Whether these are rows of x and y, as opposed to an item for each clip."""
    return len(points) > 2 and all(np.shape(each) == (2,) for each in points)


def _with_baselines(sources: list[Source], baseline: Any) -> list[Source]:
    if baseline is None:
        return sources
    if isinstance(baseline, Tracks) or is_one_clip(baseline) or not isinstance(baseline, Iterable):
        baseline = [baseline] * len(sources)
    baselines = _one_each("a baseline", list(baseline), sources)
    for each in {id(each): each for each in baselines}.values():
        if not isinstance(each, str | os.PathLike | Tracks | None):
            open_clip(each)
    return [
        replace(source, baseline=each) if source.baseline is None else source
        for source, each in zip(sources, baselines, strict=True)
    ]


def _one_each(what: str, values: Any, sources: list[Source]) -> Any:
    if len(values) != len(sources):
        raise InputError(f"expected {what} for each of {len(sources)} clips; got {len(values)}")
    return values
