"""The interface that the point tracker and the part tracker share."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from os import PathLike
from typing import Any, Generic, TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor

from torchtrack import kernels
from torchtrack.config import TrackerConfig
from torchtrack.errors import InputError
from torchtrack.face.lookout import Lookout, NetworkLookout
from torchtrack.face.networks import warm_up
from torchtrack.io.frames import check_frame, open_clip
from torchtrack.streaming.batch import Batch, Subject
from torchtrack.streaming.checks import check_points, choose_device
from torchtrack.streaming.feed import Feed, Tracked
from torchtrack.streaming.model import Model
from torchtrack.streaming.scheduler import Scheduler
from torchtrack.streaming.stepper import Stepper, make_stepper

R = TypeVar("R")

# The most clips in a batch, and the most particles a point or part has over them all.
_BATCH_LIMITS = {"cpu": (128, 128 * 96), "cuda": (4096, 4096 * 96)}


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    if count == before:  # setting it would empty the convolutions' cache
        yield
        return
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Tracker(ABC, Generic[R]):
    """Tracks clips in batches, or one live stream, with the same code."""

    def __init__(self, config: TrackerConfig) -> None:
        self.device = choose_device(config.device)
        self._config = config
        self._model = self._make_model()
        self._on_device = kernels.run_on(self.device)
        self._idle_steppers: list[Stepper] = []
        self._live: Batch | None = None
        clips, particles = _BATCH_LIMITS[self.device.type]
        self._limit = config.batch_size or min(clips, max(particles // config.num_particles, 1))
        # Freeing one large block makes glibc keep, rather than unmap, the step's temporaries.
        torch.empty(30 << 20, dtype=torch.uint8)

    @abstractmethod
    def _make_model(self) -> Model:
        """The method, on `self.device`."""

    @abstractmethod
    def _result(self, tracked: Tracked) -> R:
        """A clip's result from its reports."""

    def _make_lookout(self) -> Lookout:
        return NetworkLookout(self._config.face)

    def track(self, clips: Sequence[Any], points: Sequence[Any] | None = None) -> list[R]:
        """The result of each clip. Raises `InputError` if one cannot be read.

        Args:
            clips: Paths of videos or frame folders, or uint8 arrays or tensors (T, H, W) or RGB
                (T, H, W, 3), of any lengths and sizes.
            points: For each clip its first frame's points (18, 2), or None to find the face.
        """
        results = {}
        for index, result in self.stream(clips, points):
            if isinstance(result, InputError):
                raise result
            results[index] = result
        return [results[index] for index in range(len(results))]

    def stream(
        self,
        clips: Sequence[Any],
        points: Sequence[Any] | None = None,
        *,
        progress: Callable[[int], object] | None = None,
        peek: Callable[[int, int, Any, Any], object] | None = None,
    ) -> Iterator[tuple[int, R | InputError]]:
        """Like `track`, but yields (index, result or error) as each clip finishes.

        `progress` is called with the number of frames just tracked. `peek` is shown each block of
        frames that is decoded, in the decoder's thread: the clip's index, the first frame's number,
        the frames, and the points at which the face was last seen, if any.
        """
        if isinstance(clips, str | PathLike) or getattr(clips, "ndim", 4) < 4:
            raise InputError("clips must be a list of clips; for one clip, pass [clip]")
        if getattr(clips, "ndim", 0) == 4 and clips.shape[-1] == 3:  # type: ignore[attr-defined]
            raise InputError("clips must be a list of clips; for one RGB clip, pass [clip]")
        if not isinstance(clips, np.ndarray | Tensor):
            clips = list(clips)
        if points is not None and len(points) != len(clips):
            raise InputError(
                f"points must hold one (18, 2) for each of the {len(clips)} clips; "
                f"got {len(points)} items"
            )
        if isinstance(points, Tensor):
            points = list(points.detach().cpu().numpy())

        def open_feed(index: int, pool: Executor | None) -> Feed:
            reader = open_clip(clips[index])
            try:
                subject = self._subject(None if points is None else points[index], reader.size)
            except InputError:
                reader.close()
                raise
            device = self.device if self._on_device else None
            return Feed(index, reader, subject, pool, device, peek)

        # Torch's idle threads spin, which costs more than they give to a small batch or a decoder.
        is_decoding = any(isinstance(clip, str | PathLike) for clip in clips)
        threads = 1 if len(clips) < 16 else max(torch.get_num_threads() // (1 + is_decoding), 1)
        unfinished = dict.fromkeys(range(len(clips)))
        while unfinished:
            limit = min(self._limit, len(unfinished))
            try:
                for index, outcome in self._run(
                    deque(unfinished), open_feed, limit, threads, progress
                ):
                    del unfinished[index]
                    is_error = isinstance(outcome, InputError)
                    yield index, outcome if is_error else self._result(outcome)  # type: ignore[arg-type,misc]
            except torch.OutOfMemoryError:
                if limit == 1:
                    raise
                self._limit = limit // 2

    def _run(
        self,
        queue: deque[int],
        open_feed: Callable[[int, Executor | None], Feed],
        limit: int,
        threads: int,
        progress: Callable[[int], object] | None,
    ) -> Iterator[tuple[int, Tracked | InputError]]:
        # A stepper is used again, for the sake of its CUDA graphs.
        stepper = self._idle_steppers.pop() if self._idle_steppers else self._make_stepper()
        batch = Batch(self._model, stepper, reanchor=self._config.reanchor)
        # OpenCV's thread count is this process's share of the cores. On one, threads only get in
        # each other's way, unless there is a GPU to wait for.
        cores = cv2.getNumThreads()
        with ThreadPoolExecutor(min(cores, 16)) as pool:
            is_alone = cores == 1 and self.device.type == "cpu"
            scheduler = Scheduler(batch, queue, open_feed, None if is_alone else pool, limit)
            with closing(scheduler):
                while scheduler.has_work:
                    # The caller's own code, between results, runs with its own settings.
                    with self._selected(), _torch_threads(threads):
                        outcomes = scheduler.next_outcomes(progress)
                    yield from outcomes
        self._idle_steppers.append(stepper)

    def _make_stepper(self) -> Stepper:
        return make_stepper(self._model, self.device, compile=self._config.compile)

    def _selected(self) -> AbstractContextManager[Any]:
        """Makes the tracker's GPU the current one, where graphs and Triton kernels run."""
        return torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()

    def _subject(self, points: Any, size: tuple[int, int]) -> Subject:
        given = None if points is None else check_points(points, size)
        is_watched = given is None or self._config.reanchor
        return Subject(given, self._make_lookout() if is_watched else None)

    def _start(self, frame: Any, points: Any) -> Tensor | None:
        """Begin a live stream. Returns the frame's report (W,), or None before any face."""
        subject = self._subject(points, check_frame(frame).shape[:2])
        if self._model.is_supervised and self._config.reanchor:
            warm_up(self.device)
        self._live_size = frame.shape[:2]
        if self._live is None:
            self._live = Batch(self._model, self._make_stepper(), reanchor=self._config.reanchor)
            self._live.arrange([-1])
            # A rehearsal records the step now, so that no later frame has to wait for that.
            self._live.admit(0, Subject(np.arange(36.0).reshape(18, 2) * 9, None))
            self._update(frame)
            self._update(frame)
        self._live.release(0)
        self._live.admit(0, subject)
        return self._update(frame)

    @torch.inference_mode()
    def _update(self, frame: Any) -> Tensor | None:
        if self._live is None:
            raise InputError("call start(frame) before update(frame)")
        if check_frame(frame).shape[:2] != self._live_size:
            raise InputError(
                f"a frame must keep the first one's size {tuple(self._live_size)}; "
                f"got {tuple(frame.shape[:2])}"
            )
        with self._selected():
            self._live.cropper.load(0, frame[None], int(self._live.numbers[0]))
            report = self._live.advance()
        return None if report is None else report[0].cpu()
