import numpy as np
import pytest
import torch
from sklearn.svm import SVC

from torchtrack.svm.export import export_svc


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("scale_shape", [(4,), (4, 3)])
def test_decision_values_equal_scikit_learns(blobs, device, classes, scale_shape):
    rng = np.random.default_rng(0)
    centre, scale = rng.normal(size=4), rng.normal(size=scale_shape)
    matrix = np.diag(scale) if scale.ndim == 1 else scale
    features, labels, _ = blobs(classes, 200)
    svc = SVC(C=3, decision_function_shape="ovo").fit((features - centre) @ matrix, labels)
    svm = export_svc(svc, centre=centre, scale=scale).to(device)
    fresh = blobs(classes, 60, seed=1)[0]
    fresh[0] = 1e3
    decisions = svm.decision(torch.tensor(fresh, device=device).float().view(6, 10, 4))
    expected = svc.decision_function((fresh - centre) @ matrix).reshape(6, 10, -1)
    np.testing.assert_allclose(decisions.cpu(), expected, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 5])
def test_calibrated_probabilities_approach_the_true_posterior(blobs, classes):
    svc = SVC(C=0.3, gamma=0.03, decision_function_shape="ovo").fit(*blobs(classes, 1500)[:2])
    features, labels, _ = blobs(classes, 3000, seed=1)
    calibrated = export_svc(svc, held_out=(svc.decision_function(features), labels))
    fresh, _, posterior = blobs(classes, 500, seed=2)
    error, raw_error = (
        np.abs(svm.probabilities(torch.tensor(fresh).float()).numpy() - posterior).mean()
        for svm in (calibrated, export_svc(svc))
    )
    assert error < 0.025
    assert error < raw_error / 2


def test_it_runs_without_reading_any_value(svc):
    assert export_svc(svc).to("meta").probabilities(torch.empty(5, 4, device="meta")).shape == (
        5,
        3,
    )
