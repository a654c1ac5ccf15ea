"""From a fitted scikit-learn `SVC` to an `Svm`."""

from itertools import combinations

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from torchtrack.svm.evaluator import Svm

# A pair that held-out data can't tell apart still follows the SVM, if with no confidence.
_LEAST_SLOPE = 0.05


def _platt(margins: NDArray, is_first: NDArray) -> tuple[float, float]:
    """The slope and bias that fit Platt's smoothed targets. Positive margins favour `is_first`."""
    counts = np.where(is_first, is_first.sum(), (~is_first).sum())
    own = (counts + 1) / (counts + 2)
    fit = LogisticRegression(C=1e4).fit(
        np.tile(margins, 2)[:, None],
        np.concatenate([is_first, ~is_first]),
        sample_weight=np.concatenate([own, 1 - own]),
    )
    slope, bias = fit.coef_.item(), fit.intercept_.item()
    return (slope, bias) if slope > _LEAST_SLOPE else (_LEAST_SLOPE, 0.0)


def export_svc(
    svc: SVC,
    *,
    centre: ArrayLike | None = None,
    scale: ArrayLike | None = None,
    held_out: tuple[ArrayLike, ArrayLike] | None = None,
    pooled: bool = False,
) -> Svm:
    """Export an RBF `SVC`. The classes keep the order of `svc.classes_`.

    Args:
        svc: Fitted on dense features.
        centre: (D,), if `svc` was fitted on `(features - centre) * scale`.
        scale: (D,) likewise, or (D, E) if it was fitted on `(features - centre) @ scale`.
        held_out: Decision values (N,) or (N, P), in `ovo` shape, of samples that were not fitted,
            and their labels. They calibrate the probabilities. Without them, a decision value is
            taken for log-odds.
        pooled: Fit one slope for all pairs and no bias, which is safer with few samples.
    """
    if svc.kernel != "rbf":
        raise ValueError(f"expected an SVC with the rbf kernel; got {svc.kernel!r}")
    classes, vectors = svc.classes_, svc.support_vectors_
    pairs = np.array(list(combinations(range(len(classes)), 2)))
    owners = np.repeat(np.arange(len(classes)), svc.n_support_)
    coefficients = np.stack(
        [
            svc.dual_coef_[second - 1] * (owners == first)
            + svc.dual_coef_[first] * (owners == second)
            for first, second in pairs
        ],
        axis=1,
    )
    # In scikit-learn a positive value favours the first class, except where there are just two.
    sign = -1 if len(classes) == 2 else 1
    sigmoids = np.tile([1.0, 0.0], (len(pairs), 1))
    if held_out is not None:
        labels = np.asarray(held_out[1])
        margins = sign * np.reshape(held_out[0], (len(labels), len(pairs)))
        first, second = (labels[:, None] == members for members in classes[pairs.T])
        if pooled:
            right = np.concatenate([margins[first], -margins[second]])
            both = np.concatenate([right, -right])
            sigmoids[:, 0] = _platt(both, np.arange(len(both)) < len(right))[0]
        else:
            for index, rows in enumerate((first | second).T):
                sigmoids[index] = _platt(margins[rows, index], first[rows, index])

    root_gamma = np.sqrt(svc._gamma)  # The number that "scale" and "auto" stand for.
    scale = np.ones(vectors.shape[1]) if scale is None else np.asarray(scale)
    arrays = {
        "centre": np.zeros(len(scale)) if centre is None else centre,
        "scale": scale * root_gamma,
        "vectors": vectors * root_gamma,
        "coefficients": coefficients,
        "intercept": svc.intercept_,
        "slope": sign * sigmoids[:, 0],
        "bias": sigmoids[:, 1],
        "pairs": np.eye(len(classes))[pairs.T.ravel()],
    }
    return Svm(
        **{name: torch.from_numpy(np.array(value, np.float32)) for name, value in arrays.items()}
    )
