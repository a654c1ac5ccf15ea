"""The pool itself, with work that tracks nothing."""

import multiprocessing
import os
import signal
import sys
import time
from functools import partial

import pytest

from torchtrack.analysis import workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the work must be forked")


@pytest.fixture(autouse=True)
def forked(monkeypatch):
    monkeypatch.setattr(workers, "_can_fork", lambda: True)


def run(do, sizes, count=2):
    """What `do` returns for each item."""
    ended = []

    def work(items, tell):
        for item in items:
            tell(0, item, do(item))

    workers.spread(work, dict(enumerate(sizes)), count, lambda _, *end: end and ended.append(end))
    assert sorted(item for item, _ in ended) == list(range(len(sizes)))
    assert not multiprocessing.active_children()
    return dict(ended)


def test_the_others_take_the_queue_while_one_is_busy():
    last_is_done = multiprocessing.get_context("fork").Event()

    def do(item):
        if item == 0:
            assert last_is_done.wait(60)
        if item == 9:
            last_is_done.set()
        return os.getpid()

    slow, *others = (pid for _, pid in sorted(run(do, [1] * 10).items()))
    assert len({slow, *others, os.getpid()}) == 3
    assert slow not in others


@pytest.mark.parametrize(("sizes", "here"), [([5], [0]), ([1, 99, 1], [1]), ([5, 5], [])])
def test_a_clip_that_is_most_of_the_work_gets_all_cores(sizes, here):
    pids = run(lambda _: os.getpid(), sizes)
    assert [item for item, pid in pids.items() if pid == os.getpid()] == here


def test_a_clip_that_kills_its_worker_fails_alone():
    ended = run(lambda item: os.kill(os.getpid(), signal.SIGKILL) if item == 3 else None, [1] * 9)
    assert [item for item, failure in ended.items() if failure] == [3]
    assert "memory" in ended[3]


def test_an_error_stops_the_other_workers():
    with pytest.raises(ZeroDivisionError):
        run(lambda item: time.sleep(3600) if item else 1 / item, [1, 1])
    assert not multiprocessing.active_children()


def test_workers_that_cannot_start_blame_no_clip(monkeypatch):
    monkeypatch.setattr(workers, "limit_cores", os._exit)
    with pytest.raises(ChildProcessError, match="cannot start"):
        run(str, [1, 1])


def test_windows_gets_no_more_workers_than_it_can_wait_on(monkeypatch):
    def pool(counts, work, items, count, listen):
        counts.append(count)
        return [], []

    counts = []
    monkeypatch.setattr(workers, "_run_pool", partial(pool, counts))
    monkeypatch.setattr(sys, "platform", "win32")
    workers.spread(None, dict.fromkeys(range(200), 1), 128, None)
    assert counts == [61]


def test_the_memory_limit_bounds_the_workers(monkeypatch):
    monkeypatch.setattr(workers.cv2, "getNumberOfCPUs", lambda: 64)
    monkeypatch.setattr(workers, "memory_limit", lambda: 3 * 2**30)
    assert workers.count_workers([2**30] * 99, "cpu") == 3
