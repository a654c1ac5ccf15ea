"""Cross-validation folds that keep each subject on one side."""

import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]


def split(labels: NDArray, groups: NDArray | None, count: int, seed: int) -> list[Fold]:
    """Up to `count` stratified folds as (training rows, test rows). No groups: each row is one."""
    groups = np.arange(len(labels)) if groups is None else groups
    count = min(count, len(np.unique(groups)), np.unique(labels, return_counts=True)[1].max())
    if count < 2:
        return []
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [fold for fold in splitter.split(labels, labels, groups) if all(map(len, fold))]
