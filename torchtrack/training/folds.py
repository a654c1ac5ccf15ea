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
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    splitter = kind(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [fold for fold in splitter.split(labels, labels, groups) if all(map(len, fold))]
