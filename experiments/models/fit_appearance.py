"""Fit the pretrained appearance model on FER+'s `Training` photographs.

    python -m experiments.models.fit_appearance $TORCHTRACK_DATA/ferplus --cache meshes.npz

An eighth of them is held out, to calibrate the probabilities.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor

from experiments.models.ferplus import AGREED, CLASSES, MeshedPhotographs, training_faces
from experiments.models.thinning import decisions, probabilities, thin
from torchtrack.emotion.shipped import APPEARANCE_PATH
from torchtrack.face import appearance
from torchtrack.face.crop import cut
from torchtrack.landmarks import eye_distance, from_scheme
from torchtrack.svm import ModelFile, Svm, save_model
from torchtrack.svm.export import export_svc

HELD_OUT = 8
# How many crops of each photograph the SVM is fitted on, and each one's weight, by class.
COPIES = np.array([2, 8, 4, 1, 1, 1, 1])
WEIGHTS = np.array([1, 1, 1, 1, 1.5, 1.2, 1])
PENALTY, GAMMA = 2.5, 0.9
# The thinned SVM's vectors; the jittered crops of each photograph, and its weight, in that step.
VECTORS, THINNING_COPIES = 768, 5
THINNING_WEIGHTS = (1.3, 5, 2, 1, 1.2, 1.1, 1)


def cut_crops(faces: MeshedPhotographs, rng: np.random.Generator | None = None) -> Tensor:
    """Each face's crop. With `rng` it is misplaced as a tracker's is, and as if the head nodded."""
    points = from_scheme(faces.meshes, "mesh")[..., :2]
    if rng is not None:
        errors = rng.normal(0, 0.03, points.shape) + rng.normal(0, 0.015, (len(points), 1, 2))
        points = points + errors * eye_distance(points)[:, None, None]
    poses = appearance.place(torch.from_numpy(points).float()).numpy()
    if rng is not None:
        bends = rng.normal(0, 1, (len(poses), 2, 2)) * [[0.025, 0.03], [0.01, 0.04]]
        changes = poses[..., :2] @ bends
        poses[..., 2] -= changes.sum(2) * appearance.SIZE / 2
        poses[..., :2] += changes
    pairs = zip(faces.images, poses, strict=True)
    return torch.from_numpy(np.array([cut(image, pose, appearance.SIZE) for image, pose in pairs]))


def describe(faces: MeshedPhotographs, rng: np.random.Generator | None = None) -> Tensor:
    return torch.cat([appearance.describe(chunk) for chunk in cut_crops(faces, rng).split(64)])


def fit_basis(faces: MeshedPhotographs) -> None:
    """Write the principal components behind the features. That makes a new version of them."""
    hogs = torch.cat([appearance.histograms(chunk) for chunk in cut_crops(faces).split(64)])
    axes = torch.linalg.eigh(hogs.double().T.cov())[1].flip(1)[:, : appearance.NUM_FEATURES]
    mean, components = hogs.mean(0).round(), (axes * appearance.BASIS_LENGTH).round()
    np.savez_compressed(appearance.BASIS_PATH, mean=mean.short(), components=components.short())


def fit_svc(faces: MeshedPhotographs, rng: np.random.Generator) -> tuple[SVC, Tensor, Tensor]:
    """The SVM, and the centre and scale of its features. The centre is the mean neutral face.

    The components are half whitened, so that fine wrinkles count beside the light and the pose.
    """
    labels = faces.votes.argmax(1)
    plain = describe(faces)
    copies = np.repeat(np.arange(len(labels)), COPIES[labels] - 1)
    features = torch.cat([plain, describe(_some(faces, copies), rng)])
    rows = np.concatenate([np.arange(len(labels)), copies])
    centre, scale = plain[labels == len(CLASSES) - 1].mean(0), plain.std(0) ** -0.5
    scale /= (plain * scale).var(0).sum().sqrt()
    # A photograph counts by how well its taggers agree.
    weights = WEIGHTS[labels] * faces.votes.max(1) / 8
    svc = SVC(C=PENALTY, gamma=GAMMA, decision_function_shape="ovo", cache_size=2000, tol=0.01)
    svc.fit(((features - centre) * scale).numpy(), labels[rows], sample_weight=weights[rows])
    return svc, centre, scale


def _some(faces: MeshedPhotographs, rows: np.ndarray) -> MeshedPhotographs:
    return MeshedPhotographs._make(values[rows] for values in faces)


def finish(
    fitted: tuple[SVC, Tensor, Tensor],
    faces: MeshedPhotographs,
    held_out: MeshedPhotographs,
    rng: np.random.Generator,
) -> Svm:
    """Calibrate the SVM, and thin it on more crops of the photographs that it was fitted on."""
    svc, centre, scale = fitted
    features, labels = describe(held_out), held_out.votes.argmax(1)
    margins = decisions(export_svc(svc, centre=centre, scale=scale), features)
    whole = export_svc(svc, centre=centre, scale=scale, held_out=(margins, labels))
    crops = torch.cat([describe(faces), *(describe(faces, rng) for _ in range(THINNING_COPIES))])
    # The thinned SVM follows the whole one and the taggers' votes in equal parts.
    votes = torch.from_numpy(faces.votes).float().square().repeat(THINNING_COPIES + 1, 1)
    targets = (probabilities(whole, crops) + votes / votes.sum(1, keepdim=True)) / 2
    weights = torch.tensor(THINNING_WEIGHTS)[votes.argmax(1), None]
    thinned = thin(whole, crops, weights * targets, VECTORS, steps=4000)
    agreed = held_out.votes.max(1) >= AGREED
    for svm in (whole, thinned):
        named = probabilities(svm, features).argmax(1).numpy()
        right, truth = (named == labels)[agreed], labels[agreed]
        recall = np.bincount(truth, right) / np.bincount(truth)
        print(
            f"{len(svm.vectors)} vectors: {right.mean():.1%} of the held-out photographs right, "
            f"mean recall {recall.mean():.1%}"
        )
    return thinned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ferplus", type=Path)
    parser.add_argument("--cache", type=Path, help="a file for the photographs' meshes")
    parser.add_argument("--output", type=Path, default=APPEARANCE_PATH)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--basis", action="store_true", help=fit_basis.__doc__)
    options = parser.parse_args()
    faces = training_faces(options.ferplus, options.cache)
    if options.basis:
        fit_basis(faces)
    is_held = np.arange(len(faces.votes)) % HELD_OUT == 0
    faces, held_out = _some(faces, ~is_held), _some(faces, is_held)
    fitted = fit_svc(faces, np.random.default_rng(options.seed))
    svm = finish(fitted, faces, held_out, np.random.default_rng([options.seed, 1]))
    metadata = {"appearance_version": appearance.VERSION}
    arrays = {"variances": describe(faces).var(0).numpy()}
    save_model(options.output, ModelFile("emotion", {"appearance": svm}, arrays, metadata))


if __name__ == "__main__":
    main()
