"""Fit the pretrained emotion model on synthetic faces.

    python -m experiments.fit_emotion $TORCHTRACK_DATA/london/neutral_points.csv

The table holds the 18 points of real neutral faces. Only their mean is used.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from experiments.emotion_faces import draw_pairs
from torchtrack.emotion import EmotionClassifier
from torchtrack.emotion.features import Array, Faces, geometry_features, proportions
from torchtrack.emotion.keyframes import NEUTRAL, PRETRAINED_PATH
from torchtrack.landmarks import MIRROR, POINT_NAMES
from torchtrack.svm import Svm, save_model
from torchtrack.svm.export import export_svc
from torchtrack.synthetic import EMOTIONS

CLASSES = (*EMOTIONS, NEUTRAL)
# Pairs for each class, and the share of them whose head turns. Neutral has the most, yet few with
# a still head: a turned head needs a strong expression, and a still one only a slight one.
EMOTION_PAIRS, NEUTRAL_PAIRS = (800, 0.15), (2400, 0.7)
# Real faces stray further than synthetic ones, so the calibrated log-odds are shrunk by this.
CAUTION = 0.6

Samples = tuple[Array, Array]


def mean_face(table: Path) -> Array:
    """The mean (18, 2) of the faces, upright and symmetric, with outer eye corners 100 apart."""
    rows = pd.read_csv(table)
    faces = np.column_stack([rows[f"{name}_x"] + 1j * rows[f"{name}_y"] for name in POINT_NAMES])
    left, right = (faces[:, POINT_NAMES.index(f"eye_outer_{side}")] for side in ("left", "right"))
    mean = (100 * (faces.T - faces.mean(1)) / (right - left)).mean(1)
    mean = (mean - mean[list(MIRROR)].conj()) / 2
    return np.column_stack([mean.real, mean.imag])


def draw_changes(rng: np.random.Generator, mean: Array) -> Samples:
    """Features of a change of face, and the index of its class."""
    features, labels = [], []
    for label, name in enumerate(CLASSES):
        count, turned = NEUTRAL_PAIRS if name == NEUTRAL else EMOTION_PAIRS
        before, after = draw_pairs(rng, name, count, mean=mean, turned=turned)
        features.append(geometry_features(Faces(after), Faces(before)))
        labels.append(np.full(count, label))
    return np.concatenate(features), np.concatenate(labels)


def draw_faces(rng: np.random.Generator, mean: Array) -> Samples:
    """Proportions of single faces: class 0 shows an expression, and class 1 is neutral."""
    pairs = [draw_pairs(rng, name, 400, mean=mean, turned=0.2) for name in EMOTIONS]
    expressive = np.concatenate([after for _, after in pairs])
    # Among the neutral ones, some that blink, speak or look away.
    neutral = np.concatenate(
        [before[:300] for before, _ in pairs]
        + [draw_pairs(rng, NEUTRAL, 600, mean=mean, turned=0.5)[1]]
    )
    labels = np.repeat([0, 1], [len(expressive), len(neutral)])
    return proportions(np.concatenate([expressive, neutral])), labels


def fit(draw: Callable[[], Samples], *, gamma: float, penalty: float) -> Svm:
    """Fit on one draw and calibrate on another.

    The features' principal components are half whitened, so that the small movements of the brows
    and lids count beside those of the jaw.
    """
    features, labels = draw()
    centre, spread = features.mean(0), features.std(0) + 1e-3
    pca = PCA(24, svd_solver="full").fit((features - centre) / spread)
    projection = pca.components_.T / spread[:, None] / pca.explained_variance_**0.25
    projection /= np.sqrt(((features - centre) @ projection).var(0).sum())
    svc = SVC(C=penalty, gamma=gamma, decision_function_shape="ovo")
    svc.fit((features - centre) @ projection, labels)
    features, labels = draw()
    decisions = svc.decision_function((features - centre) @ projection)
    svm = export_svc(svc, centre=centre, scale=projection, held_out=(decisions, labels))
    right = svm.probabilities(torch.from_numpy(features).float()).argmax(1).numpy() == labels
    print(f"{len(svm.vectors)} support vectors, {right.mean():.1%} right on other synthetic faces")
    return svm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("neutral_points", type=Path)
    parser.add_argument("--output", type=Path, default=PRETRAINED_PATH)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, mean = np.random.default_rng(options.seed), mean_face(options.neutral_points)
    emotion = fit(lambda: draw_changes(rng, mean), gamma=0.7, penalty=2)
    emotion = replace(emotion, slope=CAUTION * emotion.slope, bias=CAUTION * emotion.bias)
    model = EmotionClassifier(
        emotion, classes=CLASSES, recipe="geometry", tracker_settings={}, every_frame=True
    ).to_file()
    model.svms["expressive"] = fit(lambda: draw_faces(rng, mean), gamma=0.2, penalty=3)
    save_model(options.output, model)


if __name__ == "__main__":
    main()
