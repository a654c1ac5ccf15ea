"""Keeping the batches full from a queue of clips, within a budget of memory."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from torchtrack.errors import InputError
from torchtrack.io.frames import Reader, open_clip
from torchtrack.landmarks import NUM_POINTS
from torchtrack.streaming.clip import ClipTracker, Engine
from torchtrack.streaming.drivers import Sighting, anchor_spacing
from torchtrack.streaming.given import check_points
from torchtrack.streaming.results import Followed
from torchtrack.tasks import Job, Pool, Task, ask
from torchtrack.tracks import ClipInfo


class _Budget(NamedTuple):
    """The pixels of one clip's block and of all the frames in memory, and the most open files."""

    block: int
    pixels: int
    files: int


_BUDGETS = {"cpu": _Budget(100 << 20, 200 << 20, 32), "cuda": _Budget(256 << 20, 1024 << 20, 64)}
_LONGEST_BLOCK, _SHORTEST_BLOCK, _CAUSAL_BLOCK = 960, 4, 16
# About how many frames a video decoder keeps for itself.
_DECODER_FRAMES = 12


def _wait(futures: list[Future[Any]]) -> list[Any]:
    return [future.exception() for future in futures]


@dataclass
class Scheduler:
    """Tracks clips side by side, and opens the next whenever the batches have room for it.

    Attributes:
        decoders: The threads that read ahead, if any.
        share: What spreads a job's items over threads, if anything does.
        settings: Is entered for each stretch of work, and left while the caller has a result.
    """

    engine: Engine
    decoders: Executor | None
    share: Callable[[Job, list[Any]], Iterable[Any]] | None
    settings: Callable[[], AbstractContextManager[Any]]
    progress: Callable[[int], object] | None
    peek: Callable[..., object] | None

    def results(
        self, clips: Iterable[tuple[Any, Any]]
    ) -> Iterator[tuple[int, list[Followed] | InputError]]:
        """The index and the people of each clip, given with its first points, as it finishes."""
        queue = enumerate(clips)
        # What each open clip takes up: rows of the batch, pixels, files, and one of `batch_size`.
        loads: dict[int, np.ndarray] = {}
        budget, config = _BUDGETS[self.engine.device.type], self.engine.config
        rows = self.engine.filters(NUM_POINTS).limit
        limits = np.array([rows, budget.pixels, budget.files, config.batch_size or np.inf])
        total = np.zeros(4)
        with closing(Pool()) as pool:
            while True:
                with self.settings():
                    while (
                        (total < limits).all() and not pool.finished and (item := next(queue, None))
                    ):
                        index = item[0]
                        loads[index] = np.array([0, 0, 0, 1.0])
                        pool.add(index, self._track(index, *item[1], loads[index]))
                        total += loads[index]
                    while pool and not pool.finished:
                        pool.serve(self.share)
                if not pool.finished:
                    return
                for index in list(pool.finished):
                    total -= loads.pop(index)
                    yield index, pool.finished.pop(index)

    @property
    def _links(self) -> bool:
        return self.engine.config.is_anchored and not self.engine.is_causal

    def _block(self, reader: Reader) -> int:
        """The frames of a block. Since results depend on it, it depends on no other clip."""
        fitting = _BUDGETS[self.engine.device.type].block // (reader.size[0] * reader.size[1])
        if not self._links:
            return min(max(fitting // 8, 1), _CAUSAL_BLOCK)
        spacing = anchor_spacing(reader.fps)
        whole = min(fitting, _LONGEST_BLOCK) // spacing * spacing
        return whole or min(max(2 * fitting, _SHORTEST_BLOCK), spacing)

    def _track(
        self, index: int, clip: Any, points: Any, load: np.ndarray
    ) -> Task[list[Followed] | InputError]:
        """One clip's task. Before it first waits, it writes its `load`."""
        try:
            with open_clip(clip, fps=self.engine.config.fps) as reader:
                takes_own = self.engine.config.takes_own_points
                given = None if points is None else check_points(points, reader.size, own=takes_own)
                block = self._block(reader)
                held = min(block, reader.length or block)
                load[0] = -(-held // anchor_spacing(reader.fps)) if self._links else 1
                if not reader.in_memory:
                    frames = held * (2 if self.decoders else 1) + _DECODER_FRAMES
                    load[1:3] = frames * reader.size[0] * reader.size[1], 1
                tracker = ClipTracker(
                    self.engine, reader.fps, given, is_photos=reader.files is not None
                )
                yield from self._feed(index, reader, block, tracker)
                return tracker.results(ClipInfo(damage=reader.damage, files=reader.files))
        except InputError as error:
            return error

    def _feed(self, index: int, reader: Reader, block: int, tracker: ClipTracker) -> Task[None]:
        decoders = None if reader.in_memory else self.decoders
        # The first block is a frame longer, so that each one ends at a regular anchor.
        read, first = partial(reader.pictures, block + self._links), 0
        ahead = decoders and decoders.submit(read)
        try:
            while True:
                yield from ask(_wait, [ahead] if ahead else [])
                pictures, times = ahead.result() if ahead else read()
                if not pictures:
                    return
                read = partial(reader.pictures, block)
                ahead = decoders and decoders.submit(read)
                sightings = yield from tracker.advance(pictures, times.tolist())
                if self.peek and not reader.in_memory:
                    self.peek(index, first, pictures, _by_frame(sightings, first, len(pictures)))
                if self.progress:
                    self.progress(len(pictures))
                first += len(pictures)
                del pictures, sightings
        finally:
            if ahead and not ahead.cancel():  # the file must outlast the thread that reads it
                ahead.exception()


def _by_frame(sightings: list[Sighting], first: int, count: int) -> list[list[np.ndarray]]:
    """The 18 points of each face in each frame."""
    faces: list[list[np.ndarray]] = [[] for _ in range(count)]
    for _, frames, points in sightings:
        for frame, own in zip(frames, points, strict=True):
            if frame.number >= first:
                faces[frame.number - first].append(own[:NUM_POINTS])
    return faces
