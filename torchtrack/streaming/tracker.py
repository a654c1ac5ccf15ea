"""The interface that the point tracker and the part tracker share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from itertools import repeat
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from torchtrack import kernels
from torchtrack.config import TrackerConfig
from torchtrack.errors import InputError
from torchtrack.face.finder import Finder, NetworkFinder
from torchtrack.io.frames import check_frame, is_one_clip
from torchtrack.io.machine import core_share
from torchtrack.io.picture import Picture
from torchtrack.landmarks import NUM_POINTS
from torchtrack.streaming.appearance import Describer
from torchtrack.streaming.clip import ClipTracker, Engine
from torchtrack.streaming.devices import choose_device
from torchtrack.streaming.given import check_points
from torchtrack.streaming.model import Model
from torchtrack.streaming.results import Followed
from torchtrack.streaming.scheduler import Scheduler
from torchtrack.streaming.segments import Filter
from torchtrack.tasks import run, share_out
from torchtrack.tracks import ClipInfo

R = TypeVar("R")

# More threads than this on one job would only wait for Python's lock.
_MOST_SHARES = 4
_libraries = cache(ThreadpoolController)


class Tracker(ABC, Generic[R]):
    """Tracks clips in batches, or one live stream, with the same code."""

    # By device type: the most segments in a batch, and the most particles that a point or part has
    # over them all. On the CPU a batch must fit the cache.
    _BATCH_LIMITS = {"cpu": (64, 64 * 96), "cuda": (4096, 4096 * 96)}  # noqa: RUF012

    def __init__(
        self, config: TrackerConfig, *, is_causal: bool = False, describes: bool = False
    ) -> None:
        self.device = choose_device(config.device)
        kernels.run_on(self.device)  # which tries them, before any graph is captured
        self._config = config
        self._filters: dict[int, Filter] = {}
        describer = Describer(self.device) if describes else None
        self._engine = Engine(
            config, self.device, self._make_finder(), self._filter, describer, is_causal
        )
        self._live: ClipTracker | None = None
        self._live_frames = 0
        self._filter(NUM_POINTS)

    @abstractmethod
    def _make_model(self, points: int) -> Model:
        """The method for so many points, on `self.device`."""

    @abstractmethod
    def _result(self, followed: Followed) -> R:
        """One face's result from its reports."""

    def _make_finder(self) -> Finder:
        return NetworkFinder(self.device)

    def track(self, clips: Any, points: Any = None) -> Any:
        """The result of each clip; with `face="all"`, a list of results for each.

        Raises `InputError` if one cannot be read.

        Args:
            clips: Paths of videos or frame folders, or arrays or tensors of frames, of any lengths
                and sizes. One clip without a list gives its result without a list.
            points: For each clip its first frame's points (18, 2), or None to find the face.
        """
        if is_one_clip(clips):
            return self.track([clips], _listed(points))[0]
        results = {}
        for index, result in self.stream(clips, points):
            if isinstance(result, InputError):
                raise result
            results[index] = result
        return [results[index] for index in range(len(results))]

    def stream(
        self,
        clips: Iterable[Any],
        points: Any = None,
        *,
        progress: Callable[[int], object] | None = None,
        peek: Callable[[int, int, Any, Any], object] | None = None,
    ) -> Iterator[tuple[int, Any]]:
        """Like `track`, but yields (index, result or error) as each clip finishes.

        Clips are drawn from `clips` only as there is room for them. `progress` is called with the
        number of frames just tracked. `peek` is shown each block of a file's frames once it is
        tracked: the clip's index, the first frame's number, the pictures, and for each of those the
        rough points of its faces.
        """
        if is_one_clip(clips):
            clips, points = [clips], _listed(points)
        if isinstance(points, Sized) and isinstance(clips, Sized) and len(points) != len(clips):
            raise InputError(
                f"points must hold one (18, 2) for each of the {len(clips)} clips; "
                f"got {len(points)} items"
            )
        if isinstance(points, Tensor):
            points = points.detach().cpu().numpy()
        pairs = zip(clips, repeat(None) if points is None else points, strict=points is not None)
        cores = core_share()
        is_cpu = self.device.type == "cpu"
        with ThreadPoolExecutor(2 * min(cores, 16)) as threads:
            # On one core, threads only get in each other's way, unless there is a GPU to wait for.
            decoders = None if cores == 1 and is_cpu else threads
            share = partial(share_out, threads, min(cores, _MOST_SHARES)) if is_cpu else None
            scheduler = Scheduler(self._engine, decoders, share, self._settings, progress, peek)
            for index, people in scheduler.results(pairs):
                yield index, people if isinstance(people, InputError) else self._results(people)

    def _results(self, people: list[Followed]) -> R | list[R]:
        results = [self._result(each) for each in people]
        return results if self._config.face == "all" else results[0]

    def _filter(self, points: int) -> Filter:
        if points not in self._filters:
            config = self._config
            segments, particles = self._BATCH_LIMITS[self.device.type]
            limit = min(segments, max(particles * NUM_POINTS // (config.num_particles * points), 1))
            if self.device.type == "cuda":
                limit = max(limit, config.batch_size or 0)
            model = self._make_model(points)
            self._filters[points] = Filter(model, self.device, limit, compile=config.compile)
        return self._filters[points]

    def _selected(self) -> AbstractContextManager[Any]:
        """Makes the tracker's GPU the current one, where graphs and Triton kernels run."""
        return torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()

    @contextmanager
    def _settings(self) -> Iterator[None]:
        """Also gives torch and NumPy one thread each. On such small arrays, more only spin."""
        before = torch.get_num_threads()
        with self._selected(), _libraries().limit(limits=1, user_api="blas"), ExitStack() as undo:
            if before > 1:  # setting it empties the convolutions' cache
                torch.set_num_threads(1)
                undo.callback(torch.set_num_threads, before)
            yield

    def _start(self, frame: Any, points: Any) -> R | list[R]:
        """Begin a live stream. Returns the frame's result."""
        size, config = check_frame(frame).shape[:2], self._config
        given = None if points is None else check_points(points, size, own=config.takes_own_points)
        engine = replace(self._engine, is_causal=True)
        self._live, self._live_frames = ClipTracker(engine, config.fps, given, is_photos=False), 0
        return self._update(frame)

    def _update(self, frame: Any) -> R | list[R]:
        if self._live is None:
            raise InputError("call start(frame) before update(frame)")
        picture, time = Picture(check_frame(frame)), self._live_frames / self._config.fps
        self._live.forget()
        with self._selected():
            run(self._live.advance([picture], [time]))
        self._live_frames += 1
        return self._results(self._live.results(ClipInfo()))


def _listed(points: Any) -> Any:
    """A lone clip's points, (P, 2) or already in a list, as a list."""
    if points is None or (len(points) == 1 and (points[0] is None or np.ndim(points[0][0]))):
        return points
    return [points]
