import numpy as np
import pytest
import torch

from torchtrack.ops.resampling import PICKS, normalise, resample, tabulate

WEIGHTS = torch.tensor([0.0, 0.6, 0.0, 0.25, 0.1, 0.05, 0.0, 0.0])


@pytest.fixture(params=[torch.clone, tabulate], ids=["searched", "counted"])
def form(request):
    return request.param


def counts(scheme, form, device):
    uniform = torch.rand(4000, 8, generator=torch.Generator().manual_seed(0)).to(device)
    ancestors = resample(WEIGHTS.to(device).expand(4000, 8), form(PICKS[scheme](uniform)))
    return torch.nn.functional.one_hot(ancestors, 8).sum(1).cpu().double()


def test_multinomial_counts_have_the_multinomial_mean_and_variance(form, device):
    found = counts("multinomial", form, device)
    np.testing.assert_allclose(found.mean(0), 8 * WEIGHTS, rtol=0.06)
    np.testing.assert_allclose(found.var(0), 8 * WEIGHTS * (1 - WEIGHTS), rtol=0.1)


def test_systematic_counts_are_within_one_of_their_share(form, device):
    found = counts("systematic", form, device)
    assert ((found - 8 * WEIGHTS).abs() < 1).all()
    np.testing.assert_allclose(found.mean(0), 8 * WEIGHTS, rtol=0.05)


def test_extreme_picks_never_choose_a_weight_of_zero(form, device):
    short = WEIGHTS.to(device) * (1 - 1e-6)  # its cumulative sum ends below 1
    assert (
        resample(short, form(torch.tensor([0.0] * 4 + [1 - 2**-24] * 4, device=device))).tolist()
        == [1] * 4 + [5] * 4
    )


def test_log_weights_survive_underflow():
    assert normalise(torch.tensor([-5000.0, -5000 + np.log(3)])).tolist() == pytest.approx(
        [0.25, 0.75], abs=1e-3
    )
    assert normalise(torch.full((4,), -torch.inf)).tolist() == [0.25] * 4
