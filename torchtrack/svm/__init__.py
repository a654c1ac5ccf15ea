"""RBF SVMs: fitted with scikit-learn, evaluated in torch, and kept in files without pickle.

Only `torchtrack.svm.export` imports scikit-learn.
"""

from torchtrack.svm.evaluator import Svm
from torchtrack.svm.files import ModelFile, check_replaceable, load_model, save_model

__all__ = ["ModelFile", "Svm", "check_replaceable", "load_model", "save_model"]
