import numpy as np

from torchtrack.training.folds import split


def test_folds_of_subjects_are_stratified_and_follow_the_seed():
    # Each subject shows one class, so only stratification puts every class in every fold.
    subjects = np.repeat(np.arange(20), 3)
    labels, groups = subjects % 4, np.char.add("S", subjects.astype(str))
    first_folds = set()
    for seed in range(10):
        folds = split(labels, groups, 5, seed)
        assert sorted(np.concatenate([test for _, test in folds])) == list(range(60))
        for train, test in folds:
            assert np.bincount(labels[test]).tolist() == [3, 3, 3, 3]
            assert not set(groups[train]) & set(groups[test])
        first_folds.add(tuple(folds[0][1]))
    assert len(first_folds) == 10
