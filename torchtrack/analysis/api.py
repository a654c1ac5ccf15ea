"""`analyze`: clips in, results out, with nothing written."""

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from torchtrack.analysis.methods import PointMethod, Source
from torchtrack.analysis.results import Result
from torchtrack.emotion import EmotionClassifier
from torchtrack.errors import InputError
from torchtrack.io.frames import open_clip
from torchtrack.io.inputs import find_clips
from torchtrack.io.pointfiles import assign_points


def analyze(
    inputs: Iterable[Any],
    *,
    points: Sequence[Any] | str | os.PathLike[str] | None = None,
    model: EmotionClassifier | str | os.PathLike[str] | None = None,
    neutral_frame: int | None = None,
    **settings: Any,
) -> list[Result]:
    """Track each clip's 18 points and name its emotion.

    Args:
        inputs: Videos, frame folders, trees, manifests, or uint8 arrays (T, H, W) or (T, H, W, 3).
        points: The first frame's points: for each clip an array (18, 2), a file or None; or one
            file or folder, as for `--points`. By default the face is found.
        model: A classifier or its file, in place of the pretrained one.
        neutral_frame: The frame that the others are compared with.
        settings: Those of `PointTracker`.

    Returns:
        A result for each clip, in order. A file that fails does not stop the others: it gives a
        warning, and a result whose `status` and `message` say why.
    """
    method = PointMethod(model=model, neutral_frame=neutral_frame, **settings)
    sources = _sources([inputs] if isinstance(inputs, str | os.PathLike) else list(inputs), points)
    if note := method.prepare(sources):
        warnings.warn(note, stacklevel=2)
    results = {
        index: method.unreadable(sources[index], each) if isinstance(each, InputError) else each
        for index, each in method.stream(sources)
    }
    ordered = [results[index] for index in range(len(sources))]
    for result in ordered:
        if result.status != "ok":
            cause = result.message.removeprefix(f"{result.input}: ")
            warnings.warn(f"{result.input}: {cause}", stacklevel=2)
    return ordered


def _sources(inputs: list[Any], points: Any) -> list[Source]:
    if isinstance(points, str | os.PathLike):
        if all(isinstance(each, str | os.PathLike) for each in inputs):
            return list(map(Source.of, assign_points(find_clips(inputs), points)))
        points = [points]
    sources: list[Source] = []
    for index, each in enumerate(inputs):
        if isinstance(each, str | os.PathLike):
            sources += map(Source.of, find_clips([each]))
        else:
            open_clip(each)  # a wrong array is a fault in the caller's code, so it raises
            sources.append(Source(f"array {index}", each))
    if points is None:
        return sources
    if len(points) != len(sources):
        raise InputError(f"expected points for each of {len(sources)} clips; got {len(points)}")
    return [source._replace(points=each) for source, each in zip(sources, points, strict=True)]
