import numpy as np
import pytest
from sklearn.svm import SVC


@pytest.fixture
def blobs():
    """Draw overlapping Gaussian classes, with their true posterior probabilities."""

    def draw(classes, count, seed=0):
        centres = np.random.default_rng(classes).normal(size=(classes, 4))
        rng = np.random.default_rng(seed)
        labels = rng.integers(classes, size=count)
        features = centres[labels] + rng.normal(size=(count, 4))
        density = np.exp(-((features[:, None] - centres) ** 2).sum(-1) / 2)
        return features, labels, density / density.sum(1, keepdims=True)

    return draw


@pytest.fixture
def svc(blobs):
    return SVC(decision_function_shape="ovo").fit(*blobs(3, 60)[:2])
