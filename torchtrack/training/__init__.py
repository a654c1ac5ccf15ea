"""Fit and evaluate emotion models on labelled clips."""

from torchtrack.config import RECIPES
from torchtrack.training.evaluation import Evaluation
from torchtrack.training.jobs import Trained, evaluate, train
from torchtrack.training.recipes import make_pipeline

__all__ = ["RECIPES", "Evaluation", "Trained", "evaluate", "make_pipeline", "train"]
