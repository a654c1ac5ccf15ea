import random

import pytest

from torchtrack.tasks import ask, gather, patience, run


@pytest.mark.parametrize("seed", range(10))
def test_nested_tasks_get_their_own_answers(seed):
    def double(items):
        return [2 * item for item in items]

    @patience(1)
    def negate(items):
        return [-item for item in items]

    def tree(seed, depth, solve):
        draw = random.Random(seed)
        values = [draw.random() for _ in range(draw.randrange(3))]
        for _ in range(draw.randrange(3)):
            values = yield from solve(draw.choice([double, negate]), values)
        children = [
            tree(draw.random(), depth - 1, solve) for _ in range(draw.randrange(4) * bool(depth))
        ]
        return [list(values), (yield from gather(children))]

    def at_once(job, items):
        yield from ()
        return job(items)

    assert run(tree(seed, 3, ask)) == run(tree(seed, 3, at_once))


def test_a_patient_job_waits_for_the_stragglers():
    sizes = []

    @patience(1)
    def slow(items):
        sizes.append(len(items))
        return items

    def task(detours):
        for _ in range(detours):
            yield from ask(list, [0])
        yield from ask(slow, [0])

    run(gather(map(task, range(4))))
    assert sizes == [4]
