"""Feature selection and scaling, as scikit-learn transformers."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class ReliefF(SelectorMixin, BaseEstimator):
    """Keep the features that differ most between neighbours of different classes (Kononenko 1994).

    Args:
        n_features: How many to keep.
        n_neighbors: The nearest samples of each class that a sample is compared with.

    Attributes:
        scores_: Each feature's weight, from -1 to 1.
    """

    def __init__(self, *, n_features: int = 40, n_neighbors: int = 10) -> None:
        self.n_features = n_features
        self.n_neighbors = n_neighbors

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        spans = np.ptp(features, axis=0)
        features = features / np.where(spans > 0, spans, 1)
        self.scores_ = np.zeros(features.shape[1])
        for code, count in enumerate(counts):
            own = codes == code
            order = manhattan_distances(features, features[own]).argsort(1, kind="stable")
            # A sample is the first neighbour in its own class. Misses count by their class's prior.
            hits = order[own, 1 : self.n_neighbors + 1], own, np.full(count, -1.0)
            priors = count / (len(codes) - counts[codes[~own]])
            for nearest, rows, weights in (hits, (order[~own, : self.n_neighbors], ~own, priors)):
                if nearest.size:
                    differences = np.abs(features[rows, None] - features[own][nearest]).mean(1)
                    self.scores_ += weights @ differences / len(codes)
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        best = np.argsort(-self.scores_, kind="stable")[: self.n_features]
        return np.isin(np.arange(len(self.scores_)), best)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class BlockScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Centre the features, and give each block of them the same total variance.

    Without this, a thousand HOG values would drown eighty distances. The first block is also
    standardised feature by feature. The others are not: there it would only amplify empty bins.

    Args:
        starts: The columns at which the second and later blocks start.
    """

    def __init__(self, *, starts: tuple[int, ...] = ()) -> None:
        self.starts = starts

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        features = validate_data(self, X, dtype=np.float64)
        self.mean_ = features.mean(0)
        first, *others = np.split(features.var(0), self.starts)
        variances = np.concatenate(
            [first * len(first), *(np.full_like(block, block.sum()) for block in others)]
        )
        self.scale_ = np.sqrt(np.where(variances > 1e-12, variances, 1))
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        return (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) / self.scale_
