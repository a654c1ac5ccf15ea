"""Batching work that is written for one clip, one face or one segment at a time.

A task is a generator. Where it needs a network or the particle filter, it yields its items under
the job that serves them, and waits. `gather` runs tasks side by side and joins their items, so a
job gets one batch from all faces of all clips.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor
from itertools import islice
from math import ceil
from typing import Any, TypeVar

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
# Gives a result for each item, whichever others share its batch.
Job = Callable[[list[Any]], Iterable[Any]]
Requests = dict[Job, list[Any]]
Task = Generator[Requests, tuple[Job, Sequence[Any]], T]


def patience(level: int) -> Callable[[F], F]:
    """Marks a job that waits while any of a lower level has items, and so collects more."""

    def mark(job: F) -> F:
        job.patience = level  # type: ignore[attr-defined]
        return job

    return mark


def ask(job: Job, items: Iterable[Any]) -> Task[Sequence[Any]]:
    """The job's results for these items."""
    if not (items := list(items)):
        return []
    _, results = yield {job: items}
    return results


def split_evenly(items: list[T], most: int) -> list[list[T]]:
    """The fewest runs of at most so many items, of about equal lengths.

    >>> split_evenly([1, 2, 3, 4, 5], 4)
    [[1, 2, 3], [4, 5]]
    """
    length = ceil(len(items) / ceil(len(items) / most)) if items else 1
    return [items[first : first + length] for first in range(0, len(items), length)]


def share_out(threads: Executor, count: int, job: Job, items: list[Any]) -> list[Any]:
    """A job's results from up to `count` threads, this one among them, if it has items enough."""
    parts = min(count, len(items) // getattr(job, "grain", len(items)))
    first, *rest = split_evenly(items, ceil(len(items) / max(parts, 1)))
    others = [threads.submit(job, part) for part in rest]
    return [*job(first), *(result for other in others for result in other.result())]


class Pool:
    """Tasks that are under way, by key.

    Attributes:
        finished: The results of those that have ended.
    """

    def __init__(self) -> None:
        self.finished: dict[Any, Any] = {}
        self._waiting: dict[Any, tuple[Task[Any], Requests]] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, key: Any, task: Task[Any]) -> None:
        """Run a task up to its first request."""
        self._resume(key, task, None)

    def requests(self) -> Requests:
        """What all the tasks wait for."""
        joined: Requests = {}
        for _, requests in self._waiting.values():
            for job, items in requests.items():
                joined.setdefault(job, []).extend(items)
        return joined

    def answer(self, job: Job, results: Iterable[Any]) -> None:
        """Hand out one job's results, in the order of `requests`."""
        remaining = iter(results)
        for key, (task, requests) in list(self._waiting.items()):
            if job in requests:
                self._resume(key, task, (job, list(islice(remaining, len(requests[job])))))

    def serve(self, share: Callable[[Job, list[Any]], Iterable[Any]] | None = None) -> None:
        """Do the job with the least `patience`: directly, or through `share`."""
        requests = self.requests()
        job = min(requests, key=lambda job: getattr(job, "patience", 0))
        self.answer(job, share(job, requests[job]) if share else job(requests[job]))

    def close(self) -> None:
        """Abandon the tasks."""
        while self._waiting:
            self._waiting.popitem()[1][0].close()

    def _resume(self, key: Any, task: Task[Any], answer: Any) -> None:
        try:
            self._waiting[key] = task, task.send(answer)
        except StopIteration as end:
            self._waiting.pop(key, None)
            self.finished[key] = end.value


def gather(tasks: Iterable[Task[T]]) -> Task[list[T]]:
    """The results of tasks that run side by side."""
    pool = Pool()
    for key, task in enumerate(tasks):
        pool.add(key, task)
    while pool:
        pool.answer(*(yield pool.requests()))
    return [pool.finished[key] for key in range(len(pool.finished))]


def run(task: Task[T]) -> T:
    """A task's result.

    >>> double = lambda items: print("batch of", len(items)) or [2 * item for item in items]
    >>> run(gather([ask(double, [1, 2]), ask(double, [3])]))
    batch of 3
    [[2, 4], [6]]
    """
    pool = Pool()
    pool.add(0, task)
    while pool:
        pool.serve()
    return pool.finished[0]
