"""Fit the pretrained motion model on synthetic faces.

    python -m experiments.models.fit_emotion $TORCHTRACK_DATA/london

Of the London set only the mean neutral face is used.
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

from experiments.models.emotion_faces import GRIMACE, draw_pairs
from experiments.models.thinning import probabilities, thin
from torchtrack import EmotionClassifier, Tracks
from torchtrack.emotion.features import Array, Faces, motion_features, proportions
from torchtrack.emotion.neutral import relaxation_features
from torchtrack.emotion.shipped import MOTION_PATH, NEUTRAL
from torchtrack.face.finder import find_faces
from torchtrack.io.frames import open_clip
from torchtrack.io.reader import Frame
from torchtrack.landmarks import MIRROR, POINT_NAMES, from_scheme
from torchtrack.measures import head_pose
from torchtrack.svm import Svm, save_model
from torchtrack.svm.export import export_svc
from torchtrack.synthetic import EMOTIONS

CLASSES = (*EMOTIONS, NEUTRAL)
# Pairs for each class, and the share of them whose head turns. Neutral has the most, yet few with
# a still head: a turned head needs a strong expression, and a still one only a slight one.
EMOTION_PAIRS, NEUTRAL_PAIRS = (900, 0.12), (2400, 0.82)
# Real faces stray further than synthetic ones, so the calibrated log-odds are shrunk by this.
CAUTION = 0.6
# Draws that each model is fitted on. With fewer, its results on real faces vary with the seed.
DRAWS = 4

Samples = tuple[Array, Array]


def read_grey(path: Path) -> Frame:
    with open_clip(path) as reader:
        return reader.read(1)[0][0]


def mean_face(london: Path) -> Array:
    """The mean face (18, 2), upright and symmetric, with outer eye corners 100 apart.

    It lies half-way between the set's own marks and the landmark network's points.
    """
    marks = pd.read_csv(london / "neutral_points.csv", index_col="image")
    meshes = find_faces(read_grey(london / "neutral" / name) for name in marks.index)
    found = from_scheme(np.concatenate([own[:1] for own in meshes]), "mesh")[..., :2]
    faces = np.concatenate([marks.to_numpy().reshape(len(marks), -1, 2), found]) @ (1, 1j)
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
        faces = (Faces(each, head_pose(Tracks(each))) for each in (after, before))
        features.append(motion_features(*faces))
        labels.append(np.full(count, label))
    return np.concatenate(features), np.concatenate(labels)


def draw_faces(rng: np.random.Generator, mean: Array) -> Samples:
    """Proportions of single faces: class 0 shows an expression, and class 1 is neutral."""
    pairs = [draw_pairs(rng, name, 250, mean=mean, turned=0.2) for name in (*EMOTIONS, GRIMACE)]
    expressive = np.concatenate([after for _, after in pairs])
    # Among the neutral ones, some that blink, speak or look away.
    neutral = np.concatenate(
        [before[:200] for before, _ in pairs]
        + [draw_pairs(rng, NEUTRAL, 300, mean=mean, turned=0.5)[1]]
    )
    labels = np.repeat([0, 1], [len(expressive), len(neutral)])
    return proportions(np.concatenate([expressive, neutral])), labels


def draw_directions(rng: np.random.Generator, mean: Array) -> Samples:
    """Pairs of faces: in class 0 an expression ends, and in class 1 it does not."""
    pairs = [draw_pairs(rng, name, 700, mean=mean, turned=0.2) for name in EMOTIONS]
    ending = [
        relaxation_features(Faces(before[:350]), Faces(after[:350])) for before, after in pairs
    ]
    pairs = [(before[350:], after[350:]) for before, after in pairs]
    pairs.append(draw_pairs(rng, NEUTRAL, 1000, mean=mean, turned=0.5))
    pairs.append(draw_pairs(rng, GRIMACE, 700, mean=mean, turned=0.2))
    for name in EMOTIONS:
        held = draw_pairs(rng, name, 120, mean=mean, turned=0)[1]
        before, after = draw_pairs(rng, NEUTRAL, 120, mean=mean, turned=0)
        pairs.append((held, held + after - before))
    starting = [relaxation_features(Faces(after), Faces(before)) for before, after in pairs]
    labels = np.repeat([0, 1], [sum(map(len, ending)), sum(map(len, starting))])
    return np.concatenate(ending + starting), labels


def fit(
    draw: Callable[[], Samples], *, gamma: float, penalty: float, vectors: int, components: int = 24
) -> Svm:
    """Fit on several draws, calibrate on another, and thin the result so that it reads quickly.

    The features' principal components are half whitened, so that the small movements of the brows
    and lids count beside those of the jaw.
    """
    features, labels = map(np.concatenate, zip(*(draw() for _ in range(DRAWS)), strict=True))
    centre, spread = features.mean(0), features.std(0) + 1e-3
    pca = PCA(components, svd_solver="full").fit((features - centre) / spread)
    projection = pca.components_.T / spread[:, None] / pca.explained_variance_**0.25
    projection /= np.sqrt(((features - centre) @ projection).var(0).sum())
    svc = SVC(C=penalty, gamma=gamma, decision_function_shape="ovo")
    svc.fit((features - centre) @ projection, labels)
    fresh, truth = draw()
    decisions = svc.decision_function((fresh - centre) @ projection)
    whole = export_svc(svc, centre=centre, scale=projection, held_out=(decisions, truth))
    rows = torch.from_numpy(features).float()
    thinned = thin(whole, rows, probabilities(whole, rows), vectors, steps=1500)
    for svm in (whole, thinned):
        right = svm.probabilities(torch.from_numpy(fresh).float()).argmax(1).numpy() == truth
        print(
            f"{len(svm.vectors)} support vectors: {right.mean():.1%} right on other synthetic faces"
        )
    return thinned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("london", type=Path)
    parser.add_argument("--output", type=Path, default=MOTION_PATH)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, mean = np.random.default_rng(options.seed), mean_face(options.london)
    emotion = fit(lambda: draw_changes(rng, mean), gamma=0.7, penalty=2, vectors=384)
    emotion = replace(emotion, slope=CAUTION * emotion.slope, bias=CAUTION * emotion.bias)
    model = EmotionClassifier(
        emotion, classes=CLASSES, recipe="motion", tracker_settings={}, every_frame=True
    ).to_file()
    model.svms["expressive"] = fit(lambda: draw_faces(rng, mean), gamma=0.2, penalty=3, vectors=320)
    model.svms["relaxes"] = fit(
        lambda: draw_directions(rng, mean), gamma=0.3, penalty=3, vectors=512, components=40
    )
    save_model(options.output, model)


if __name__ == "__main__":
    main()
