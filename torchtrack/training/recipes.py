"""The recipes: which tracker each needs, and its scikit-learn pipeline."""

from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from torchtrack.config import DEFAULT_RECIPE, RECIPES, PointConfig, check_choice, make_config
from torchtrack.emotion import EmotionClassifier
from torchtrack.emotion.features import FEATURES
from torchtrack.emotion.shipped import NEUTRAL
from torchtrack.training.rest import Rest
from torchtrack.training.search import SearchedSVC
from torchtrack.training.transformers import BlockScaler, ReliefF

# Settings that belong to one run, and so are not recorded in a model.
_PER_RUN = ("seed", "face", "reanchor", "fps", "causal", "descriptors", "appearance")


def _needed(recipe: str) -> dict[str, bool]:
    """The tracker's settings that fill in what a recipe reads."""
    needs = FEATURES[recipe].needs
    return {"descriptors": False} | ({needs: True} if needs else {})


def tracker_for(recipe: str, tracker: PointConfig | None) -> PointConfig:
    """The tracker's settings, with the method and the outputs that the recipe needs."""
    check_choice("recipe", recipe, RECIPES)
    method = "thesis" if recipe == "thesis" else "robust"
    return (tracker or PointConfig()).changed(method=method, **_needed(recipe))


def tracker_of(model: EmotionClassifier, tracker: PointConfig | None) -> PointConfig:
    """The settings that a model records, under those of `tracker` that are not the defaults."""
    defaults = asdict(PointConfig())
    own = {k: v for k, v in asdict(tracker or PointConfig()).items() if v != defaults[k]}
    return make_config(PointConfig, model.tracker_settings).changed(**own)


def make_pipeline(recipe: str = DEFAULT_RECIPE, *, seed: int = 0) -> Pipeline:
    """An unfitted pipeline for rows of `torchtrack.emotion.clip_features`.

    Pass subjects to `fit` as `svm__groups`, so that the search keeps them apart too.
    """
    check_choice("recipe", recipe, RECIPES)
    if recipe == "thesis":
        steps = [("select", ReliefF(n_features=40)), ("scale", BlockScaler())]
        return Pipeline([*steps, ("svm", SearchedSVC(random_state=seed))])
    scaler = BlockScaler(starts=tuple(np.cumsum(FEATURES[recipe].blocks)[:-1].tolist()))
    svm = SearchedSVC(class_weight="balanced", random_state=seed)
    return Pipeline([("scale", scaler), ("svm", svm)])


def fit_pipeline(
    recipe: str, features: NDArray, labels: NDArray, subjects: NDArray | None, *, seed: int
) -> Pipeline:
    """The recipe's pipeline, fitted. A lone subject's clips are split as if it were unknown."""
    groups = subjects if subjects is not None and len(set(subjects)) > 1 else None
    return make_pipeline(recipe, seed=seed).fit(features, labels, svm__groups=groups)


def to_classifier(
    pipeline: Pipeline, recipe: str, tracker: PointConfig, rest: Rest | None = None
) -> EmotionClassifier:
    """A fitted pipeline as a classifier, with selection and scaling folded into its SVM."""
    centre, scale = pipeline["scale"].mean_, 1 / pipeline["scale"].scale_
    if "select" in pipeline.named_steps:
        kept = np.eye(pipeline.n_features_in_)[:, pipeline["select"].get_support()]
        centre, scale = kept @ centre, kept * scale
    settings = {
        name: value for name, value in tracker.result_settings().items() if name not in _PER_RUN
    }
    return EmotionClassifier(
        pipeline["svm"].export(centre=centre, scale=scale),
        classes=pipeline.classes_,
        recipe=recipe,
        tracker_settings=settings | _needed(recipe),
        still=rest.still if rest else (NEUTRAL,),
        rest=rest.svm if rest else None,
    )
