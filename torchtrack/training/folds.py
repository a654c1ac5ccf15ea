"""Cross-validation folds that keep each subject on one side."""

import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]


def split(labels: NDArray, groups: NDArray | None, count: int, seed: int) -> list[Fold]:
    """Up to `count` stratified folds as (training rows, test rows). No groups: each row is one."""
    units = len(labels if groups is None else np.unique(groups))
    count = min(count, units, np.unique(labels, return_counts=True)[1].max())
    if count < 2:
        return []
    splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
    if groups is not None:
        # The groups are shuffled here: scikit-learn 1.6's own shuffle undoes the stratification.
        ranks = np.random.RandomState(seed).permutation(units).argsort()
        splitter = StratifiedGroupKFold(count)
        groups = ranks[np.unique(groups, return_inverse=True)[1]]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [fold for fold in splitter.split(labels, labels, groups) if all(map(len, fold))]
