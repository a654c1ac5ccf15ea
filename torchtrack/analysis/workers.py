"""A pool of processes that draw clips from one queue, and end with their parent."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import torch
from threadpoolctl import threadpool_limits

from torchtrack.io.machine import core_share, limit_cores, memory_limit

# Takes a number of new frames; when an item ends, also that item and why it failed, or None.
Tell = Callable[..., None]
# Does items until there are no more, drawing each when it has room.
Work = Callable[[Iterator[int], Tell], None]

_MEMORY_PER_WORKER = 2**30
# A worker that must import torch or start CUDA takes seconds, in which it could track this much.
_BYTES_PER_SLOW_START = 4 * 2**20
_MOST_ON_WINDOWS = 61  # which waits on at most 64 handles
# An item with more than this share of the work would keep one worker busy while the others idle.
_DOMINANT = 0.75
_NEWS_SECONDS = 0.05
_KILLED = "the process that read it was ended, perhaps for lack of memory"


class _Queue(NamedTuple):
    """What the workers share: `items`, how many of them are `drawn`, and `news` for the parent."""

    work: Work
    items: list[int]
    drawn: Any
    news: Any


_queue: _Queue  # in a worker


def clip_bytes(path: Path) -> int:
    """The size of a file or of a folder's files, as a guess at the work in it."""
    try:
        if not path.is_dir():
            return path.stat().st_size
        with os.scandir(path) as entries:
            return sum(entry.stat().st_size for entry in entries)
    except OSError:
        return 0


def _can_fork() -> bool:
    """A fork shares the parent's import of torch, but is unsafe after threads or CUDA start."""
    is_plain = threading.active_count() == 1 and not torch.cuda.is_initialized()
    return sys.platform == "linux" and is_plain


def count_workers(sizes: Sequence[int], device: str) -> int:
    """One for each core, as far as the clips and the memory make that worthwhile."""
    limits = [cv2.getNumberOfCPUs(), len(sizes)]
    # Unlike `is_available`, `device_count` leaves CUDA usable in a fork.
    on_gpu = device != "cpu" and torch.cuda.device_count() > 0
    if on_gpu or not _can_fork():
        limits.append(sum(sizes) // _BYTES_PER_SLOW_START)
    if memory := memory_limit():
        limits.append(memory // (_MEMORY_PER_WORKER * (3 if on_gpu else 1)))
    return max(min(limits), 1)


def spread(work: Work, sizes: Mapping[int, int], count: int, listen: Tell) -> None:
    """Do the items of `sizes`, largest first, in up to `count` processes, which tell `listen`.

    What is not worth sharing out is done here, with all cores. An item that kills its process
    even when it is alone fails, and the others go on.
    """
    items = sorted(sizes, key=lambda item: -sizes[item])
    if sys.platform == "win32":
        count = min(count, _MOST_ON_WINDOWS)
    here = items[:1] if items and sizes[items[0]] > _DOMINANT * sum(sizes.values()) else []
    shared = items[len(here) :]
    if min(count, len(shared)) < 2:
        here, shared = items, []
    while shared:
        interrupted, shared = _run_pool(work, shared, min(count, len(shared)), listen)
        for item in interrupted:
            if _run_pool(work, [item], 1, listen)[0]:
                listen(0, item, _KILLED)
    if here:  # last, since a process that has tracked cannot be forked safely
        work(iter(here), listen)


def _run_pool(
    work: Work, items: list[int], count: int, listen: Tell
) -> tuple[list[int], list[int]]:
    """Return the items that a worker's death interrupted, and those that nobody had drawn."""
    context: Any = multiprocessing.get_context("fork" if _can_fork() else "spawn")
    # Each worker's first item is set aside for it, in case another starts sooner and takes all.
    queue = _Queue(work, items, context.Value("q", count), context.SimpleQueue())
    cores = max(core_share() // count, 1)
    own_threads, others = cv2.getNumThreads(), set(multiprocessing.active_children())
    cv2.setNumThreads(1)  # ends OpenCV's threads, which a fork would wait for in vain
    pool = ProcessPoolExecutor(count, context, _start_worker, (queue, cores))
    has_started, ended = False, set()
    try:
        running = {pool.submit(_serve, first) for first in items[:count]}
        while running:
            done, running = wait(running, _NEWS_SECONDS, FIRST_EXCEPTION)
            while not queue.news.empty():
                has_started, news = True, queue.news.get()
                ended.update(news[1:2])
                listen(*news)
            for future in done:
                future.result()
        return [], []
    except BrokenProcessPool as error:
        if not has_started:
            raise ChildProcessError("the worker processes cannot start; try --workers 1") from error
        drawn = queue.drawn.get_obj().value  # without the lock, which the dead may hold
        return [item for item in items[:drawn] if item not in ended], items[drawn:]
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        pool.shutdown()
        queue.news.close()
        cv2.setNumThreads(own_threads)


def _start_worker(queue: _Queue, cores: int) -> None:
    global _queue
    _queue = queue
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_follow_parent, daemon=True).start()
    torch.set_num_threads(1)
    threadpool_limits(1, "blas")
    limit_cores(cores)
    _tell(0)


def _serve(first: int) -> None:
    _queue.work(_draw(first), _tell)


def _draw(first: int) -> Iterator[int]:
    yield first
    while True:
        with _queue.drawn.get_lock():
            place = _queue.drawn.value
            _queue.drawn.value += 1
        if place >= len(_queue.items):
            return
        yield _queue.items[place]


def _tell(*news: Any) -> None:
    _queue.news.put(news)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
