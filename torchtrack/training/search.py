"""An RBF SVM that chooses its own C and gamma, as a scikit-learn classifier."""

from itertools import combinations, product
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from torchtrack.svm import Svm
from torchtrack.svm.export import export_svc
from torchtrack.training.folds import split

# The search sees at most so many samples, since it keeps their whole kernel matrix.
_SEARCH_SAMPLES = 2000


def _soft_accuracy(decisions: NDArray, codes: NDArray, classes: int) -> float:
    """Accuracy, smoothed by how narrowly each sample wins or loses its hardest pair.

    On a few hundred samples, plain accuracy ties or differs by chance between settings.
    """
    first, second = np.array(list(combinations(range(classes), 2))).T
    signs = (codes[:, None] == first).astype(float) - (codes[:, None] == second)
    margins = np.where(signs != 0, signs * decisions * (-1 if classes == 2 else 1), np.inf)
    return float(np.tanh(4 * margins.min(1)).mean())


class SearchedSVC(ClassifierMixin, BaseEstimator):
    """One-vs-one RBF SVM. Inner folds choose C and gamma, and calibrate its probabilities.

    It predicts through the project's own evaluator, exactly as a saved model will.

    Args:
        penalties: The values of C to try.
        gammas: The values of gamma to try, as multiples of one over the total variance.
        class_weight: As for `SVC`: None or `balanced`.
        folds: The most inner folds.
        random_state: Shuffles the inner folds.

    Attributes:
        svc_: The scikit-learn SVM with the chosen settings, fitted on all the samples.
    """

    def __init__(
        self,
        *,
        penalties: tuple[float, ...] = (10, 2, 100),
        gammas: tuple[float, ...] = (0.25, 0.05, 1),
        class_weight: str | None = None,
        folds: int = 5,
        random_state: int = 0,
    ) -> None:
        self.penalties = penalties
        self.gammas = gammas
        self.class_weight = class_weight
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Samples of one group, such as a subject, stay together in the inner folds."""
        features, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("expected samples of at least two classes; got 1 class")
        unit = 1 / (features.var(0).sum() or 1)
        rows = np.random.default_rng(self.random_state).permutation(len(codes))[:_SEARCH_SAMPLES]
        with config_context(assume_finite=True, skip_parameter_validation=True):
            gamma, penalty, self.held_out_ = self._search(
                unit * euclidean_distances(features[rows], squared=True),
                codes[rows],
                None if groups is None else np.asarray(groups)[rows],
            )
        self.svc_ = self._svc(C=penalty, gamma=gamma * unit).fit(features, codes)
        self.svm_ = self.export()
        return self

    def _svc(self, **settings: object) -> SVC:
        return SVC(class_weight=self.class_weight, decision_function_shape="ovo", **settings)

    def _search(
        self, squares: NDArray, codes: NDArray, groups: NDArray | None
    ) -> tuple[float, float, tuple[NDArray, NDArray] | None]:
        """The best gamma and C for squared distances (N, N), and its held-out decision values."""
        classes = len(self.classes_)
        folds = [
            (train, test)
            for train, test in split(codes, groups, self.folds, self.random_state)
            if len(np.unique(codes[train])) == classes
        ]
        if not folds:
            return self.gammas[0], self.penalties[0], None
        truth = np.concatenate([codes[test] for _, test in folds])
        trials = {}
        for gamma, penalty in product(self.gammas, self.penalties):
            kernel, svc = np.exp(-gamma * squares), self._svc(C=penalty, kernel="precomputed")
            decisions = [
                svc.fit(kernel[np.ix_(train, train)], codes[train]).decision_function(
                    kernel[np.ix_(test, train)]
                )
                for train, test in folds
            ]
            trials[gamma, penalty] = np.concatenate(decisions).reshape(len(truth), -1)
        best = max(trials, key=lambda trial: _soft_accuracy(trials[trial], truth, classes))
        return *best, (trials[best], truth)

    def export(self, *, centre: NDArray | None = None, scale: NDArray | None = None) -> Svm:
        """The SVM for raw features, given the map that made the fitted ones: see `export_svc`."""
        return export_svc(
            self.svc_, centre=centre, scale=scale, held_out=self.held_out_, pooled=True
        )

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        return (
            self.svm_.to("cpu", torch.float64).probabilities(torch.tensor(features.copy())).numpy()
        )

    def predict(self, X: ArrayLike) -> NDArray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]
