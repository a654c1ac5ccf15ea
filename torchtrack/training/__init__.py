"""Fit and evaluate emotion models on labelled clips."""

from torchtrack.training.evaluation import Evaluation
from torchtrack.training.jobs import Trained, evaluate, train
from torchtrack.training.recipes import RECIPES, make_pipeline

__all__ = ["RECIPES", "Evaluation", "Trained", "evaluate", "make_pipeline", "train"]
