"""The one path from clips to tracks, for `run`, `parts`, `analyze` and training."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import tee
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtrack.analysis.sources import Source
from torchtrack.config import PartConfig, TrackerConfig
from torchtrack.errors import InputError, NetworksUnavailableError
from torchtrack.io.pointfiles import read_points
from torchtrack.points import PointTracker
from torchtrack.tracks import PartTracks, Tracks

# A recording's `Tracks` or `PartTracks`, by face number.
Faces = dict[int, Any]
TIME_DECIMALS = 6


class Excerpt(NamedTuple):
    """One face's tracks through a whole recording, and the frames of them that were asked for."""

    face: int
    whole: Any
    frames: slice

    def cut(self) -> Any:
        """The tracks of those frames."""
        whole, frames = self.whole, self.frames
        if frames == slice(0, len(whole)):
            return whole
        if isinstance(whole, Tracks):
            return whole[frames]
        rows = {name: each[frames] for name, each in vars(whole).items() if torch.is_tensor(each)}
        files = whole.info.files and whole.info.files[frames]
        return replace(whole, **rows, info=replace(whole.info, files=files))


def covering(config: TrackerConfig, sources: Iterable[Source]) -> TrackerConfig:
    """`config`, set to follow every face that any of the sources asks for."""
    wanted = {source.wanted_face(config.face) for source in sources}
    return replace(config, face=wanted.pop() if len(wanted) == 1 else "all")


def track_recordings(
    config: TrackerConfig,
    recordings: Iterable[tuple[int, Source]],
    *,
    progress: Callable[[int], object] | None = None,
    peek: Callable[..., object] | None = None,
) -> Iterator[tuple[int, Faces | InputError]]:
    """Each recording's key with its faces, or with why it has none, as it finishes.

    The recordings are drawn as there is room for them. Whatever goes wrong in one of them, such as
    a lack of memory, spares the others. `peek` gets a key in place of the tracker's index.
    """
    waiting = iter(recordings)
    while True:
        under_way: dict[int, Source] = {}
        tracker = _make_tracker(config)
        try:
            yield from _track(tracker, waiting, under_way, progress, peek)
            return
        except NetworksUnavailableError:
            raise
        except Exception as error:
            if not under_way:
                raise
            failure = as_input_error(error)
        del tracker  # with whatever memory it held
        for key, source in under_way.items():
            if len(under_way) == 1:
                yield key, failure
            else:
                yield from track_recordings(config, [(key, source)], peek=peek)


def as_input_error(error: Exception) -> InputError:
    """One line about what went wrong with one clip."""
    if isinstance(error, InputError):
        return InputError(str(error))
    cause = str(error).strip().partition("\n")[0]
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate" in cause:
        return InputError("there is not enough memory for it")
    return InputError(f"it could not be analysed ({type(error).__name__}: {cause})")


def _make_tracker(config: TrackerConfig) -> Any:
    if isinstance(config, PartConfig):
        from torchtrack.parts import PartTracker

        return PartTracker(**asdict(config))
    return PointTracker(**asdict(config))


def _track(
    tracker: Any,
    waiting: Iterator[tuple[int, Source]],
    under_way: dict[int, Source],
    progress: Callable[[int], object] | None,
    peek: Callable[..., object] | None,
) -> Iterator[tuple[int, Faces | InputError]]:
    """Feed the tracker, and keep in `under_way` what was drawn and has not been given back."""
    keys: list[int] = []
    refused: deque[tuple[int, InputError]] = deque()

    def draw() -> Iterator[tuple[Any, Any]]:
        for key, source in waiting:
            under_way[key] = source
            try:
                points = _first_points(source)
            except InputError as error:
                refused.append((key, error))
            else:
                keys.append(key)
                yield source.frames, points

    def refusals() -> Iterator[tuple[int, InputError]]:
        while refused:
            del under_way[refused[0][0]]
            yield refused.popleft()

    clips, points = tee(draw())
    for index, tracked in tracker.stream(
        (frames for frames, _ in clips),
        (first for _, first in points),
        progress=progress,
        peek=peek and (lambda index, *seen: peek(keys[index], *seen)),
    ):
        yield from refusals()
        del under_way[keys[index]]
        if isinstance(tracked, Tracks | PartTracks):
            tracked = {tracker.config.face: tracked}
        yield keys[index], dict(enumerate(tracked)) if isinstance(tracked, list) else tracked
    yield from refusals()


def _first_points(source: Source) -> Any:
    if source.fault:
        raise InputError(source.fault)
    if not isinstance(source.points, str | os.PathLike):
        return source.points
    is_file = isinstance(source.frames, os.PathLike)
    return read_points(source.points, clip=source.frames if is_file else None)


def excerpts(faces: Faces, source: Source, default_face: int | str) -> list[Excerpt]:
    """What a source asks for, out of its recording's faces. There is always at least one."""
    first = next(iter(faces.values()))
    frames = _frames_between(first.timestamps.numpy(), source.start_s, source.end_s)
    wanted = source.wanted_face(default_face)
    if isinstance(wanted, str):
        seen = [number for number, tracks in faces.items() if tracks.success[frames].any()]
        return [Excerpt(number, faces[number], frames) for number in seen or [0]]
    if source.points is not None:  # they say which face is meant, and the tracker puts it first
        return [Excerpt(wanted, first, frames)]
    return [Excerpt(wanted, faces.get(wanted) or _without_face(first), frames)]


def _frames_between(times: Sequence[float], start: float | None, end: float | None) -> slice:
    limits = [-np.inf if start is None else start, np.inf if end is None else end]
    # As the tables show them, so that a time copied from there names its own frame.
    first, stop = np.searchsorted(np.round(times, TIME_DECIMALS), np.round(limits, TIME_DECIMALS))
    if first >= stop:
        until = "" if end is None else f" to {end:g} s"
        raise InputError(
            f"it has no frame from {start or 0:g} s{until}; "
            f"its frames lie from {times[0]:.2f} s to {times[-1]:.2f} s"
        )
    return slice(int(first), int(stop))


def _without_face(tracks: Any) -> Any:
    """The same frames, for a face that is in none of them."""
    if isinstance(tracks, Tracks):
        return Tracks(tracks.points * np.nan, timestamps=tracks.timestamps, info=tracks.info)
    nothing = {"boxes": np.nan, "model": -1, "score": 0, "success": False, "shot": 0}
    rows = {name: torch.full_like(getattr(tracks, name), fill) for name, fill in nothing.items()}
    return replace(tracks, **rows, restarts=0)
