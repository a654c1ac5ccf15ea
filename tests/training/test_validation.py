import numpy as np
import pytest

from torchtrack.errors import InputError
from torchtrack.training import recipes, search, validation
from torchtrack.training.validation import cross_validate, score


def people(subjects, classes="abc", width=81):
    """A clip of each class for each subject. The first feature is the row's number."""
    labels = np.tile(list(classes), subjects)
    features = np.random.default_rng(0).normal(size=(len(labels), width))
    features[:, 1:20] += 3 * (np.arange(len(labels)) % len(classes))[:, None]
    features[:, 0] = np.arange(len(labels))
    return features, labels, np.repeat(np.arange(subjects), len(classes)).astype(str)


def test_no_subject_is_on_both_sides_of_an_outer_or_inner_fold(monkeypatch):
    features, labels, subjects = people(12)
    trained, inner = [], []

    def fit(recipe, rows, *args, **options):
        trained.append(set(subjects[rows[:, 0].astype(int)]))
        return recipes.fit_pipeline(recipe, rows, *args, **options)

    def split(codes, groups, *args):
        folds = validation.split(codes, groups, *args)
        inner.extend(set(groups[train]) & set(groups[test]) for train, test in folds)
        return folds

    monkeypatch.setattr(validation, "fit_pipeline", fit)
    monkeypatch.setattr(search, "split", split)
    result = cross_validate("geometry", features, labels, subjects)
    assert len(trained) == 10
    for fold, seen in enumerate(trained):
        assert set(subjects[result.folds == fold]) == set(subjects) - seen != set()
    assert inner == [set()] * 50
    assert result.metrics()["accuracy"] == 1


def test_few_subjects_or_a_rare_class_get_fewer_folds_and_say_so():
    assert cross_validate("geometry", *people(3)).notes == [
        "3 folds instead of 10: the data set has only 3 subject(s)"
    ]
    features, labels, subjects = people(6)
    keep = (labels != "c") | (subjects == "0")
    result = cross_validate("geometry", features[keep], labels[keep], subjects[keep])
    assert "c has only one subject" in result.notes[0]
    assert result.notes[1] == "2 folds instead of 10: c has only 1 subject(s)"
    assert result.metrics()["recall"]["c"] == 0


def test_what_cannot_be_cross_validated_is_refused():
    with pytest.raises(InputError, match="one subject"):
        cross_validate("geometry", *people(1))
    with pytest.raises(InputError, match="too few clips"):
        cross_validate("geometry", *people(1)[:2], None)


def test_scores_of_a_known_matrix():
    metrics = score(np.array([[70, 10], [9, 11]]), ["a", "b"])
    assert (metrics["accuracy"], metrics["mean_recall"]) == (0.81, (70 / 80 + 11 / 20) / 2)
    assert metrics["accuracy_interval"] == pytest.approx([0.7222, 0.8749], abs=1e-4)
