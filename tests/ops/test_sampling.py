import numpy as np
import pytest
import torch
from scipy import stats

from torchtrack.ops import sampling

INF = float("inf")
QUANTILES = np.linspace(0.001, 0.999, 200)


def draw(function, device, *values):
    return function(*(torch.tensor(v, dtype=torch.float32, device=device) for v in values)).cpu()


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (-1, 2),
        (-INF, INF),
        (0, INF),
        (2.9, 4),
        (3.1, INF),
        (-7, -5),
        (8, 8.1),
        (40, INF),
        (-INF, -300),
    ],
)
def test_truncated_normal_has_scipys_distribution(low, high, device):
    values = draw(sampling.truncated_normal, device, 1, 2, 1 + 2 * low, 1 + 2 * high, QUANTILES)
    reached = stats.truncnorm(low, high, loc=1, scale=2).cdf(values.double().numpy())
    # Float32 itself resolves the furthest tail no better than this.
    assert np.abs(reached - QUANTILES).max() < (0.01 if high == -300 else 0.001)


@pytest.mark.parametrize("function", [sampling.truncated_normal, sampling.truncated_triangular])
def test_draws_are_finite_and_inside_any_bounds(function, device):
    rng, count = np.random.default_rng(0), 20_000
    centre, lower = rng.normal(size=(2, count)) * 10 ** rng.uniform(-2, 4, (2, count))
    upper = lower + rng.choice([0, 1e-6, 1, 1e3, INF], count)
    lower[::7] = -INF
    uniform = rng.choice([0, 1 - 2**-24, 0.5, 0.123], count)
    scale = 10 ** rng.uniform(-3, 3, count)
    values = draw(function, device, centre, scale, lower, upper, uniform).numpy()
    assert np.isfinite(values).all()
    assert ((values >= lower.astype(np.float32)) & (values <= upper.astype(np.float32))).all()


@pytest.mark.parametrize("function", [sampling.truncated_normal, sampling.truncated_triangular])
@pytest.mark.parametrize(("low", "high", "expected"), [(5, 5, 5), (7, 3, 5), (-90, -110, -100)])
def test_bounds_that_meet_or_cross_give_their_midpoint(function, low, high, expected, device):
    assert (draw(function, device, 0, 1, low, high, QUANTILES) == expected).all()


def test_truncated_triangular_has_scipys_distribution(device):
    whole = stats.triang(0.5, loc=-2, scale=6)
    values = draw(sampling.truncated_triangular, device, 1, 3, 0, 3.5, QUANTILES)
    inside = whole.cdf(3.5) - whole.cdf(0)
    np.testing.assert_allclose((whole.cdf(values) - whole.cdf(0)) / inside, QUANTILES, atol=1e-5)
    assert draw(sampling.triangular_mass, device, 1, 3, 0, 3.5) == pytest.approx(inside)


@pytest.mark.parametrize(("low", "high"), [(-1, 2), (-INF, 0.3), (6, 7), (-11, -10), (-INF, INF)])
def test_normal_mass_keeps_its_precision_in_the_tails(low, high, device):
    expected = (
        stats.norm.sf(low) - stats.norm.sf(high)
        if low > 0
        else np.diff(stats.norm.cdf([low, high]))[0]
    )
    assert float(draw(sampling.normal_mass, device, 0, 1, low, high)) == pytest.approx(
        expected, rel=1e-3, abs=0
    )
