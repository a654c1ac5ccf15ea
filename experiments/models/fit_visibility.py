"""Fit the SVMs that tell covered eyes and mouths, on FER+ `Training` and the London Set.

    python -m experiments.models.fit_visibility DATA_FOLDER [FERPLUS_CACHE]

Most covers are drawn. Some of FER+'s photographs have real ones, or a mesh that missed the face. A
first fit finds those, and they are left out unless `ferplus_covers.toml` labels them.
"""

import sys
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from experiments.models import ferplus
from experiments.models.covered_faces import Example, make_examples, portraits
from experiments.models.thinning import decisions, probabilities, thin
from torchtrack.face import visibility
from torchtrack.face.visibility import Floats
from torchtrack.io.picture import Picture
from torchtrack.svm import ModelFile, Svm, save_model
from torchtrack.svm.export import export_svc

_LABELS = Path(__file__).with_name("ferplus_covers.toml")
# The right eye is seen mirrored, and the mouth both as it is and mirrored.
_PARTS = {"eyes": [0, 1], "mouth": [2, 3]}
# How many of FER+'s faces are staged, and how often each of London's and each labelled one is.
_STAGED, _LONDON_COPIES, _LABELLED_COPIES = 16_000, 12, 6
# Half the width and height of each part's patch, in eye distances.
_EXTENTS = [(0.3, 0.2), (-0.3, 0.2), (0.42, 0.26)]
# A part is bare up to this share of cover, and covered from this one. Others are left out.
_BARE, _COVERED = 0.15, 0.7
# A photograph that the first fit scores below this is left out. The margins are at -1 and 1.
_DOUBTFUL = 0.0
_COMPONENTS, _VECTORS = 64, 400
# The probabilities are calibrated as if this share of each part were covered.
_PRIORS = {"eyes": 0.12, "mouth": 0.2}


class Rows(NamedTuple):
    """Parts: their features, whether they are bare, and the photograph or person that they show."""

    features: Floats
    bare: NDArray[np.bool_]
    source: NDArray[np.int64]

    def where(self, kept: NDArray[np.bool_]) -> "Rows":
        return Rows(self.features[kept], self.bare[kept], self.source[kept])


def _grids(meshes: Floats) -> Floats:
    """The weights that carry each patch along with the best affine map of its landmarks."""
    flat = meshes[..., 0] + 1j * meshes[..., 1]
    level = (flat - flat[:, [33]]) / (flat[:, [263]] - flat[:, [33]])
    grids = []
    for marks, (width, height) in zip(visibility.LANDMARKS, _EXTENTS, strict=True):
        shape = np.median(np.stack([level.real, level.imag], -1)[:, marks], 0)
        x, y = np.meshgrid(
            np.linspace(-width, width, visibility.PATCH_WIDTH),
            np.linspace(-height, height, visibility.PATCH_HEIGHT),
        )
        places = np.stack([x.ravel(), y.ravel()], 1) + shape[: visibility.OUTLINES.shape[1]].mean(0)
        places, shape = (np.column_stack([each, np.ones(len(each))]) for each in (places, shape))
        grids.append(places @ np.linalg.pinv(shape))
    return np.array(grids, np.float32)


def _features(examples: list[Example], grids: Floats) -> Floats:
    """The three parts' features, and then those of the mirrored mouth."""
    rows = grids.reshape(3, visibility.PATCH_HEIGHT, visibility.PATCH_WIDTH, -1)
    mirrored, chunks = rows[:, :, ::-1].reshape(grids.shape), []
    for start in range(0, len(examples), 512):
        images, meshes, *_ = zip(*examples[start:][:512], strict=True)
        faces = [*map(Picture, images)], np.array(meshes)
        plain, flipped = (visibility.describe(*faces, each) for each in (grids, mirrored))
        chunks.append(np.concatenate([plain, flipped[:, 2:]], 1))
    return np.concatenate(chunks)


def _rows(examples: list[Example], features: Floats, parts: list[int]) -> Rows:
    coverage = np.array([each.coverage for each in examples])
    coverage[:, :2][visibility.is_averted(np.array([each.mesh for each in examples]))] = np.nan
    coverage, sources = (
        coverage[:, np.minimum(parts, 2)].ravel(),
        [each.source for each in examples],
    )
    rows = Rows(
        features[:, parts].reshape(len(coverage), -1),
        coverage <= _BARE,
        np.repeat(sources, len(parts)),
    )
    return rows.where(rows.bare | (coverage >= _COVERED))


def _fit(rows: Rows, prior: float) -> Svm:
    """Fitted on nine sources in ten, and calibrated on the others."""
    train, held = (rows.where((rows.source % 10 == 0) == side) for side in (False, True))
    pca = PCA(_COMPONENTS, svd_solver="covariance_eigh").fit(train.features)
    svc = SVC(C=4, gamma=0.7 / pca.explained_variance_.sum(), cache_size=1000).fit(
        pca.transform(train.features), train.bare
    )
    margins = svc.decision_function(pca.transform(held.features))
    svm = export_svc(svc, centre=pca.mean_, scale=pca.components_.T, held_out=(margins, held.bare))
    shift = np.log(prior / (1 - prior) * held.bare.sum() / (~held.bare).sum())
    return replace(svm, bias=svm.bias + float(shift))


def _labelled(folder: Path, images: NDArray[np.uint8]) -> dict[tuple[str, str], list[int]]:
    """The places among `images` of the photographs with each part and label."""
    places = {image.tobytes(): place for place, image in enumerate(images)}
    return {
        (part, label): [
            places[image.tobytes()]
            for image in ferplus.read_images(folder, (f"fer{each:07}.png" for each in numbers))
            if image.tobytes() in places
        ]
        for part, labels in tomllib.loads(_LABELS.read_text(encoding="utf-8")).items()
        for label, numbers in labels.items()
    }


def fit_visibility(folder: Path, cache: Path | None = None) -> ModelFile:
    """The model, from the folder that holds `ferplus` and `london`."""
    images, _, meshes = ferplus.training_faces(folder / "ferplus", cache)
    london, rng = portraits(sorted(folder.glob("london/*/*.jpg"))), np.random.default_rng(0)
    faces = [*zip(images, meshes, strict=True), *london]
    textures, grids = [*images[:2000], *(image for image, _ in london)], _grids(meshes)

    def staged(chosen: list[int], covered: float, rng: np.random.Generator) -> list[Example]:
        examples = make_examples([faces[each] for each in chosen], textures, rng, covered)
        return [each._replace(source=chosen[each.source]) for each in examples]

    chosen = rng.permutation(len(images))[:_STAGED].tolist()
    drawn = staged(chosen + [*range(len(images), len(faces))] * _LONDON_COPIES, 0.75, rng)
    plain = [Example(*face, np.zeros(3), source) for source, face in enumerate(faces)]
    drawn_features, plain_features = _features(drawn, grids), _features(plain, grids)
    labelled, svms = _labelled(folder / "ferplus", images), {}
    for name, parts in _PARTS.items():
        rows, untouched = _rows(drawn, drawn_features, parts), _rows(plain, plain_features, parts)
        first = _fit(rows.where(rows.source % 4 == 0), _PRIORS[name])
        margins = decisions(first, torch.from_numpy(untouched.features))[:, 0].numpy()
        doubtful = untouched.source[margins < _DOUBTFUL]
        # Of the untouched photographs, only those inside the margin can move the fit.
        groups = [
            own.where(~(own.bare & np.isin(own.source, [*doubtful, *labelled[name, "covered"]])))
            for own in (rows, untouched.where(margins < 1))
        ]
        for label, share in (("bare", 0), ("covered", 1)):
            real = staged(labelled[name, label] * _LABELLED_COPIES, 0, np.random.default_rng(1))
            real = [each._replace(coverage=np.full(3, float(share))) for each in real]
            groups.append(_rows(real, _features(real, grids), parts))
        rows = Rows(*map(np.concatenate, zip(*groups, strict=True)))
        svm = _fit(rows, _PRIORS[name])
        features = torch.from_numpy(rows.features)
        svms[name] = thin(svm, features, probabilities(svm, features), _VECTORS, steps=2000)
    return ModelFile("visibility", svms, {"grids": grids})


if __name__ == "__main__":
    save_model(visibility.PRETRAINED, fit_visibility(*map(Path, sys.argv[1:])))
