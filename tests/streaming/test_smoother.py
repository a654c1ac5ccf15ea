import numpy as np
import pytest

from torchtrack.streaming.smoother import Smoother


def least_squares(steps, anchors, gaps, variance):
    """The correction of one coordinate in every frame, from the dense normal equations."""
    count = len(steps) + 1
    rows = np.concatenate(
        [
            np.diff(np.eye(count), axis=0) / np.sqrt(steps)[:, None],
            np.eye(count)[anchors] / variance**0.5,
        ]
    )
    return np.linalg.lstsq(rows, np.r_[np.zeros(count - 1), gaps / variance**0.5], rcond=None)[0]


@pytest.mark.parametrize("seed", range(5))
def test_it_solves_the_least_squares_problem_with_and_without_later_anchors(seed):
    random, variances = np.random.default_rng(seed), (1.0, 30.0)
    anchors = np.r_[0, random.integers(1, 9, 6).cumsum()]
    steps = random.exponential(0.5, (anchors[-1], 3, 1))
    clock = np.concatenate([np.zeros((1, 3, 1)), steps.cumsum(0)])
    gaps = random.normal(0, 3, (len(anchors), 3, 2)) * (anchors > 0)[:, None, None]
    smoother = Smoother(3, variances)
    for count, (frame, gap) in enumerate(zip(anchors[1:], gaps[1:], strict=True), 2):
        smoother.add(clock[frame], gap, variances)
        past = least_squares(steps[:frame, 2, 0], anchors[:count], gaps[:count, 2, 1], 1.0)
        assert smoother.correction[0, 2, 1] == pytest.approx(past[-1])
    corrections = smoother.corrections(clock, anchors)
    for kind, point, axis in np.ndindex(2, 3, 2):
        expected = least_squares(steps[:, point, 0], anchors, gaps[:, point, axis], variances[kind])
        np.testing.assert_allclose(corrections[kind, :, point, axis], expected, atol=1e-5)
