"""Keeping a batch full from a queue of clips."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
import torch

from torchtrack.errors import InputError
from torchtrack.streaming.batch import Batch
from torchtrack.streaming.feed import Feed, Tracked
from torchtrack.streaming.log import ReportLog

# The most host memory that the clips of a batch may hold in frames, by device type.
_FRAME_BYTES = {"cpu": 300 << 20, "cuda": 600 << 20}

Outcome = tuple[int, Tracked | InputError]


class Scheduler:
    """Tracks the clips numbered in `queue`, at most `limit` at once. `open_feed` opens one."""

    def __init__(
        self,
        batch: Batch,
        queue: deque[int],
        open_feed: Callable[[int, Executor | None], Feed],
        pool: Executor | None,
        limit: int,
    ) -> None:
        self._batch, self._queue, self._open, self._pool = batch, queue, open_feed, pool
        self._limit, self._device = limit, batch.cropper.device
        self._feeds: dict[int, Feed] = {}
        self._load = 0
        # For each slot, where its block of frames ends.
        self._ends = np.zeros(0, np.int64)
        self._log = ReportLog()

    @property
    def has_work(self) -> bool:
        """Whether any clip is waiting or under way."""
        return bool(self._queue or self._feeds)

    def next_outcomes(self, progress: Callable[[int], object] | None) -> list[Outcome]:
        """Track until some clips have finished."""
        while not (outcomes := self._refill()):
            self._track()
            if progress is not None:
                progress(len(self._feeds))
        return outcomes

    def close(self) -> None:
        """Let go of the clips that are under way."""
        for slot, feed in self._feeds.items():
            feed.close()
            self._batch.release(slot)

    @torch.inference_mode()
    def _track(self) -> None:
        """Advance by a frame, and log the reports."""
        report = self._batch.advance()
        if report is not None:
            self._log.append(report)
        if self._log.is_full:
            self._log.deliver()  # the previous ones, while the device works through its queue
            self._log.fetch({slot: feed.keep for slot, feed in self._feeds.items()})

    def _refill(self) -> list[Outcome]:
        """Give every slot its next frame, putting new clips in the place of finished ones."""
        outcomes: list[Outcome] = []
        while True:
            ended = self._next_blocks()
            if ended:
                self._log.fetch({slot: self._feeds[slot].keep for slot in ended})
                self._log.deliver()
            for slot, error in ended.items():
                feed = self._feeds.pop(slot)
                feed.close()
                self._batch.release(slot)
                self._load -= feed.load
                outcomes.append((feed.index, error or feed.finish()))
            if (ended or not self._feeds) and self._admit(outcomes):
                continue
            return outcomes

    def _next_blocks(self) -> dict[int, InputError | None]:
        """Load a block where the last is used up. Returns the slots whose clips have ended."""
        batch = self._batch
        ended: dict[int, InputError | None] = {}
        for slot in np.flatnonzero(batch.is_used & (batch.numbers == self._ends)).tolist():
            try:
                frames = self._feeds[slot].next_block()
            except InputError as error:
                ended[slot] = error
                continue
            if count := len(frames):
                batch.cropper.load(slot, frames, int(self._ends[slot]))
                self._ends[slot] += count
            else:
                ended[slot] = None
        return ended

    def _admit(self, outcomes: list[Outcome]) -> bool:
        """Open as many clips as fit, and fit the batch to them. Returns whether there are any."""
        fresh: list[Feed] = []
        room = self._limit - len(self._feeds)
        while self._queue and len(fresh) < room and self._load < _FRAME_BYTES[self._device.type]:
            index = self._queue.popleft()
            try:
                fresh.append(self._open(index, self._pool))
                self._load += fresh[-1].load
            except InputError as error:
                outcomes.append((index, error))
        self._resize(len(self._feeds) + len(fresh))
        for slot, feed in zip(np.flatnonzero(~self._batch.is_used).tolist(), fresh, strict=False):
            self._feeds[slot] = feed
            self._batch.admit(slot, feed.subject)
            self._log.begin(slot)
            self._ends[slot] = 0
        return bool(fresh)

    @torch.inference_mode()
    def _resize(self, needed: int) -> None:
        slots = len(self._batch.numbers)
        # On a GPU each size takes a new graph, so some slots may idle.
        spare = 0 if self._device.type == "cpu" else max(3 * needed, 64)
        if not needed or needed <= slots <= needed + spare:
            return
        sources = [*self._feeds, *[-1] * (needed - len(self._feeds))]
        self._batch.arrange(sources)
        self._feeds = dict(enumerate(self._feeds.values()))
        self._ends = np.append(self._ends, 0)[sources]
        self._log.arrange(sources)
