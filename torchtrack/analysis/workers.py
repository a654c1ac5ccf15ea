"""Spreading clips over processes that end with their parent."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import cv2
import torch
from threadpoolctl import threadpool_limits

# Work on a share of the clips, and a function through which it tells the parent how it goes.
Work = Callable[[list[int], Callable[..., None]], None]

_MEMORY_PER_WORKER = 2**30
# A worker that must import torch or start CUDA takes seconds, in which it could track this much.
_BYTES_PER_SLOW_START = 4 * 2**20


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
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        limits.append(memory // (_MEMORY_PER_WORKER * (3 if on_gpu else 1)))
    return max(min(limits), 1)


def deal(sizes: dict[int, int], count: int) -> list[list[int]]:
    """At most `count` shares of about equal size, each with its largest clips first.

    >>> deal({0: 1, 1: 5, 2: 2, 3: 3}, 2)
    [[1, 0], [3, 2]]
    """
    shares: list[list[int]] = [[] for _ in range(min(count, len(sizes)))]
    loads = [0] * len(shares)
    for index in sorted(sizes, key=lambda index: -sizes[index]):
        lightest = loads.index(min(loads))
        shares[lightest].append(index)
        loads[lightest] += max(sizes[index], 1)
    return shares


def spread(work: Work, shares: list[list[int]], listen: Callable[..., None]) -> None:
    """Do each share in a process of its own, or a lone one here. `listen` hears their news."""
    if len(shares) < 2:
        for share in shares:
            work(share, listen)
        return
    context: Any = multiprocessing.get_context("fork" if _can_fork() else "spawn")
    workers = {}
    threads = max(cv2.getNumberOfCPUs() // len(shares), 1)
    own_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # ends OpenCV's threads, which a fork would wait for in vain
    try:
        for share in shares:
            inbox, outbox = context.Pipe(duplex=False)
            process = context.Process(
                target=_serve, args=(work, share, outbox, threads), daemon=True
            )
            process.start()
            outbox.close()
            workers[inbox] = process
        _gather(list(workers), listen)
        for process in workers.values():
            process.join()
        if code := next((each.exitcode for each in workers.values() if each.exitcode), None):
            raise ChildProcessError(
                f"a worker process ended with code {code}, perhaps for lack of memory; "
                "the same command carries on, and a lower --workers needs less"
            )
    finally:
        cv2.setNumThreads(own_threads)
        for inbox, process in workers.items():
            process.kill()
            process.join()
            inbox.close()


def _gather(inboxes: list[Any], listen: Callable[..., None]) -> None:
    while inboxes:
        ready: list[Any] = wait(inboxes)
        for inbox in ready:
            try:
                news = inbox.recv()
            except (EOFError, OSError):
                inboxes.remove(inbox)
                continue
            if isinstance(news, Exception):
                raise news
            listen(*news)
        time.sleep(0.02 * (not wait(inboxes, 0)))  # hear many at once, and leave them the cores


def _serve(work: Work, share: list[int], outbox: Any, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_follow_parent, daemon=True).start()
    torch.set_num_threads(1)
    threadpool_limits(1, "blas")
    cv2.setNumThreads(threads)  # which also decode and encode large frames
    lock = threading.Lock()

    def tell(*news: Any) -> None:
        with lock:
            try:
                outbox.send(news)
            except BrokenPipeError:
                os._exit(1)

    try:
        work(share, tell)
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        with lock:
            outbox.send(error)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
