import numpy as np
import pytest
import skrebate
import torch
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from torchtrack.config import PointConfig
from torchtrack.training import RECIPES, make_pipeline
from torchtrack.training.recipes import to_classifier
from torchtrack.training.search import SearchedSVC
from torchtrack.training.transformers import BlockScaler, ReliefF

WIDTHS = {"thesis": 81, "geometry": 82, "full": 82 + 2 * 648, "appearance": 82 + 2 * 192}


def separable(width, count=60):
    rng = np.random.default_rng(0)
    codes = np.arange(count) % 3
    features = rng.normal(size=(count, width))
    features[:, 10:40] += 2 * rng.normal(size=(3, 30))[codes]
    return features * rng.uniform(0.5, 5, width) + 7, np.array(["a", "b", "c"])[codes]


@pytest.mark.parametrize(
    "estimator",
    [ReliefF(n_features=2), BlockScaler(starts=(1,)), SearchedSVC(penalties=(10,), folds=2)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_conventions(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("classes", [2, 3])
def test_relief_agrees_with_skrebate(classes):
    features, _ = separable(45)
    codes = np.arange(60) % 3 % classes
    expected = skrebate.ReliefF(n_neighbors=10).fit(features, codes).feature_importances_
    scores = ReliefF().fit(features, codes).scores_
    np.testing.assert_allclose(scores, expected, atol=1e-9)


def test_blocks_get_equal_variance():
    scaled = BlockScaler(starts=(5, 25)).fit_transform(separable(100)[0])
    variances = np.split(scaled.var(0), [5, 25])
    np.testing.assert_allclose([block.sum() for block in variances], 1)
    np.testing.assert_allclose(variances[0], 1 / 5)


def test_the_search_finds_a_narrow_kernel_where_one_is_needed():
    features = np.random.default_rng(0).uniform(0, 4, (300, 2))
    chequers = features.astype(int).sum(1) % 2
    assert (
        SearchedSVC(gammas=(0.01, 8, 1e5)).fit(features, chequers).score(features, chequers) > 0.9
    )
    assert SearchedSVC(gammas=(0.01, 8, 1e5)).fit(features, chequers).svc_.gamma < 8


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_pipeline_works_in_scikit_learn_and_exports_unchanged(recipe):
    features, labels = separable(WIDTHS[recipe])
    pipeline = clone(make_pipeline(recipe))
    assert cross_val_score(pipeline, features, labels, cv=2).mean() > 0.9
    pipeline.fit(features[:30], labels[:30])
    svm = to_classifier(pipeline, recipe, PointConfig()).to_file().svms["emotion"]
    probabilities = svm.probabilities(torch.tensor(features[30:]).float())
    np.testing.assert_allclose(probabilities, pipeline.predict_proba(features[30:]), atol=1e-4)
