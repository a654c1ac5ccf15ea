"""Keeping a batch full from a queue of clips."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor

import numpy as np
import torch
from torch import Tensor

from torchtrack.errors import InputError
from torchtrack.streaming.batch import Batch
from torchtrack.streaming.feed import Feed, Tracked

# How many frames' reports wait on the device before they are fetched.
_LOG_FRAMES = 128
# The most host memory that the clips of a batch may hold in frames, by device type.
_FRAME_BYTES = {"cpu": 300 << 20, "cuda": 600 << 20}

Outcome = tuple[int, Tracked | InputError]


class Scheduler:
    """Tracks the clips numbered in `queue`, at most `limit` at once. `open_feed` opens one."""

    def __init__(
        self,
        batch: Batch,
        queue: deque[int],
        open_feed: Callable[[int, Executor], Feed],
        pool: Executor,
        limit: int,
    ) -> None:
        self._batch, self._queue, self._open, self._pool = batch, queue, open_feed, pool
        self._limit, self._device = limit, batch.cropper.device
        self._feeds: dict[int, Feed] = {}
        self._load = 0
        # For each slot, where its block of frames ends, and its first report still in the log.
        self._ends = self._unfetched = np.zeros(0, np.int64)
        self._log: Tensor | None = None
        self._logged = 0

    def run(self, progress: Callable[[int], object] | None) -> Iterator[Outcome]:
        """Each clip's outcome, as it finishes."""
        batch = self._batch
        try:
            while self._queue or self._feeds:
                outcomes = self._refill()
                yield from outcomes
                if self._feeds:
                    self._track()
                    if progress is not None:
                        progress(len(self._feeds))
        finally:
            for slot, feed in self._feeds.items():
                feed.close()
                batch.release(slot)

    @torch.inference_mode()
    def _track(self) -> None:
        """Advance by a frame, and log the reports."""
        report = self._batch.advance()
        if report is None:
            self._unfetched = self._batch.numbers.copy()
            return
        if self._log is None:
            self._log = report.new_empty(len(report), _LOG_FRAMES, report.shape[1])
        self._log[:, self._logged] = report
        self._logged += 1
        if self._logged == _LOG_FRAMES:
            self._fetch(list(self._feeds))
            self._logged = 0

    def _fetch(self, slots: list[int]) -> None:
        """Hand these slots' logged reports to their feeds."""
        if self._log is None or not slots:
            return
        reports = self._log[slots, : self._logged].cpu().numpy()
        firsts, numbers = self._unfetched[slots], self._batch.numbers[slots]
        for slot, rows, first, count in zip(
            slots, reports, firsts.tolist(), (numbers - firsts).tolist(), strict=True
        ):
            # A copy, or a long clip would keep the whole batch's reports alive.
            self._feeds[slot].keep(first, rows[self._logged - count :].copy())
        self._unfetched[slots] = numbers

    def _refill(self) -> list[Outcome]:
        """Give every slot its next frame, putting new clips in the place of finished ones."""
        outcomes: list[Outcome] = []
        while True:
            ended = self._next_blocks()
            self._fetch(list(ended))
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
        batch, ended = self._batch, {}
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
            self._ends[slot] = self._unfetched[slot] = 0
        return bool(fresh)

    @torch.inference_mode()
    def _resize(self, needed: int) -> None:
        slots = len(self._batch.numbers)
        # On a GPU each size takes a new graph, so some slots may idle.
        spare = 0 if self._device.type == "cpu" else max(3 * needed, 64)
        if not needed or (needed <= slots <= needed + spare and len(self._ends) == slots):
            return
        sources = [*self._feeds, *[-1] * (needed - len(self._feeds))]
        self._batch.arrange(sources)
        self._feeds = dict(enumerate(self._feeds.values()))
        self._ends, self._unfetched = (
            np.append(values, 0)[sources] for values in (self._ends, self._unfetched)
        )
        if self._log is not None:
            self._log = self._log[sources]
