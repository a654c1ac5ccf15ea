"""The linear scores of how each half of a face looks, beyond what its shape says, from FER+."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression, LogisticRegression

from experiments.models.ferplus import CLASSES
from torchtrack.face.appearance import BASIS_PATH
from torchtrack.landmarks import from_scheme
from torchtrack.measures.evidence import HALVES, LIKENESSES, coordinates, shape_terms
from torchtrack.measures.heads import fit_tracks
from torchtrack.measures.rotations import Array
from torchtrack.tracks import Tracks

# The rows of the appearance's 10 rows of cells: down to the nose's bridge, and from there on.
ROWS = dict(zip(HALVES, (slice(0, 5), slice(5, 10)), strict=True))
COMPONENTS, INVERSE_PENALTY = 80, 0.003
# Every fifth photograph is kept out of the scores' fit, to measure them on.
HELD_OUT = 5


class Looks(NamedTuple):
    """The scores, and how they behave on photographs that they were not fitted on.

    Attributes:
        model: The arrays of `looks.npz`.
        means: (6, 12) the scores of each emotion's mean face.
        residuals: (N, 12) how far single faces lie from their class's mean.
    """

    model: dict[str, Array]
    means: Array
    residuals: Array


def photograph_terms(meshes: Array) -> Array:
    """The `shape_terms` (N, 21) of photographs' meshes, whose first 19 are their `COORDINATES`."""
    each = np.arange(len(meshes))
    tracks = Tracks(from_scheme(meshes, "mesh")[..., :2], shot=each, meshes=(each, meshes))
    return np.concatenate(
        [shape_terms(coordinates(fit.frontal()), fit.heads.turns) for fit in fit_tracks(tracks)]
    )


def _half_axes(unexplained: Array, rows: slice) -> Array:
    """Whitened principal axes (D, COMPONENTS) of the features that lie in some rows of cells."""
    with np.load(BASIS_PATH) as basis:
        cells = basis["components"].reshape(10, -1, unexplained.shape[1])[rows].astype(float)
    cells = cells.reshape(-1, cells.shape[-1]).T
    spread, axes = np.linalg.eigh(np.cov((unexplained @ cells).T))
    return cells @ axes[:, -COMPONENTS:] / np.sqrt(spread[-COMPONENTS:])


def fit_looks(appearance: Array, terms: Array, labels: NDArray[np.integer]) -> Looks:
    """From photographs' features (N, D), `shape_terms` and classes. A score's spread is 1."""
    held = np.arange(len(labels)) % HELD_OUT == 0
    by_shape = LinearRegression().fit(terms, appearance)
    unexplained = appearance - by_shape.predict(terms)
    shapes = (terms - terms.mean(0)) / terms.std(0)
    emotions, neutral = [CLASSES.index(name) for name in LIKENESSES], CLASSES.index("neutral")
    directions = []
    for rows in ROWS.values():
        axes = _half_axes(unexplained, rows)
        # The shape takes part, all but unpenalised, so that the rest learns only what it lacks.
        inputs = np.column_stack([unexplained @ axes, 5 * shapes])
        model = LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", max_iter=300)
        weights = model.fit(inputs[~held], labels[~held]).coef_[:, :COMPONENTS]
        directions.append(axes @ (weights[emotions] - weights[neutral]).T)
    weights = np.concatenate(directions, 1)
    weights /= (unexplained[labels == neutral] @ weights).std(0)
    scores = unexplained @ weights
    centre = scores[labels == neutral].mean(0)
    means = np.array([scores[held & (labels == each)].mean(0) for each in range(len(CLASSES))])
    arrays = {
        "of_appearance": weights,
        "of_shape": by_shape.coef_.T @ weights,
        "offset": -by_shape.intercept_ @ weights - centre,
    }
    return Looks(arrays, means[emotions] - centre, (scores - means[labels])[held])
