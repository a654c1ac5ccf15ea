"""One clip on its way through a batch: its frames coming in, and its reports going out."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.io.frames import Reader
from torchtrack.streaming.batch import Subject
from torchtrack.streaming.croppers import upload
from torchtrack.tracks import ClipInfo

_HOST_BLOCK = 4
# The pixels that go to a GPU at once.
_UPLOAD_PIXELS = 8_000_000
# About how many frames a video decoder keeps for itself.
_DECODER_FRAMES = 12
_threads = threading.local()


class Tracked(NamedTuple):
    """A finished clip: its reports (T, W) and times. Reports are None if no batch had a face."""

    reports: NDArray[np.float32] | None
    timestamps: NDArray[np.float64]
    info: ClipInfo


class Feed:
    """Reads a clip in blocks: one ahead if given a `pool`, and onto `device` if that is given."""

    def __init__(
        self,
        index: int,
        reader: Reader,
        subject: Subject,
        pool: Executor | None,
        device: torch.device | None,
        peek: Callable[..., object] | None,
    ) -> None:
        self.index, self.subject = index, subject
        self._reader, self._pool, self._device = reader, pool, device
        self._times: list[NDArray[np.float64]] = []
        self._reports: list[NDArray[np.float32]] = []
        self._peek, self._decoded = peek, 0
        self._array: Any = None
        self._ahead: Future[Any] | None = None
        self._next: Callable[[], Any] | None = None
        pixels = reader.size[0] * reader.size[1]
        self._block = _HOST_BLOCK if device is None else min(_UPLOAD_PIXELS // pixels + 1, 32)
        # The bytes of host memory that this clip takes up while it is tracked.
        self.load = 0
        if reader.in_memory:
            self._array, times = reader.read(0)
            self._times.append(times)
            if device is None or getattr(self._array, "is_cuda", False):
                return
            self.load = self._block * pixels // 4
        else:
            self.load = pixels * (2 * self._block + _DECODER_FRAMES) * 3 // 2
        self._order()

    def _order(self) -> None:
        self._next = partial(self._fetch, self.subject.seen)
        if self._pool is not None:
            self._ahead = self._pool.submit(self._next)
            self._next = self._ahead.result

    def _fetch(self, seen: Any) -> Any:
        if self._reader.in_memory:
            frames, self._array = self._array[: self._block], self._array[self._block :]
        else:
            frames, times = self._reader.read(self._block)
            self._times.append(times)
            if self._peek is not None:
                self._peek(self.index, self._decoded, frames, seen)
            self._decoded += len(frames)
        if self._device is None or not len(frames):
            return frames
        if not hasattr(_threads, "stream"):
            _threads.stream = torch.cuda.Stream(self._device)
        with torch.cuda.stream(_threads.stream):
            frames = upload(frames, self._device)
        _threads.stream.synchronize()
        return frames

    def next_block(self) -> Any:
        """The next frames; none at the end. Raises what the reader raises."""
        if self._next is None:
            frames, self._array = self._array, ()
            return frames
        frames = self._next()
        if len(frames):
            self._order()
            if self._device is not None:
                frames.record_stream(torch.cuda.current_stream())
        return frames

    def keep(self, reports: NDArray[np.float32]) -> None:
        """Store the reports of the next frames."""
        self._reports.append(reports)

    def finish(self) -> Tracked:
        """Everything that is known of the clip."""
        times = np.concatenate(self._times)
        reports = None
        if self._reports:
            # Nothing was logged while no clip of the batch had a face.
            unlogged = len(times) - sum(map(len, self._reports))
            before = np.zeros((unlogged, self._reports[0].shape[1]), np.float32)
            reports = np.concatenate([before, *self._reports])
        lookout = self.subject.lookout
        return Tracked(
            reports, times, ClipInfo(lookout.faces if lookout else 0, self._reader.damage)
        )

    def close(self) -> None:
        """Release the file, once no thread is reading it."""
        if self._ahead is not None and not self._ahead.cancel():
            self._ahead.exception()
        self._next = None
        self._reader.close()
