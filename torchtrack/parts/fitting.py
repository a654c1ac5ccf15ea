"""Fitting the four SVMs, and cutting each down to a few vectors so that tracking is fast."""

from dataclasses import replace

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from torch import Tensor

from torchtrack.ops.hog import HOG_LENGTH
from torchtrack.ops.poses import EYE_DISTANCE
from torchtrack.parts.alterations import Face
from torchtrack.parts.boxes import KINDS, PART_KINDS, BoxRule
from torchtrack.parts.classifiers import MODEL_KIND, Likelihood
from torchtrack.parts.examples import HITS, VIEWS, draw_examples
from torchtrack.parts.layout import spread
from torchtrack.svm import ModelFile, Svm
from torchtrack.svm.export import export_svc

# How many vectors each SVM is left with.
_VECTORS = 64
_C, _GAMMA = 3.0, 0.5 / HOG_LENGTH
_CHUNK = 50


def _examples(
    faces: list[Face], views: int, random: np.random.Generator, rival: Likelihood | None
) -> Tensor:
    order = np.resize(random.permutation(len(faces)), views)
    chunks = np.array_split(order, -(-views // _CHUNK))
    return torch.cat(
        [draw_examples([faces[index] for index in each], random, rival) for each in chunks]
    )


def _of_kind(examples: Tensor, kind: str) -> tuple[Tensor, Tensor]:
    """One kind's descriptors (N, 36), and which of them miss. Sides take turns, view by view."""
    parts = torch.tensor([part for part, own in enumerate(PART_KINDS) if own == kind])
    views = torch.arange(len(examples))
    own = examples[views, parts[views % len(parts)]]
    return own.flatten(0, 1), (torch.arange(own.shape[1]) >= HITS).repeat(len(own))


def _reduced(svm: Svm, features: Tensor, seed: int) -> Svm:
    """The SVM of `_VECTORS` free vectors that best repeats this one's decisions on `features`."""
    target = torch.cat([svm.decision(chunk) for chunk in features.split(2048)]).double()
    scaled = ((features - svm.centre) @ svm.scale).double()
    centres = KMeans(min(_VECTORS, len(svm.vectors)), n_init=1, random_state=seed).fit(svm.vectors)
    vectors = torch.tensor(centres.cluster_centers_, dtype=torch.float64, requires_grad=True)
    ridge = torch.eye(len(vectors) + 1) * 1e-3

    def solve() -> tuple[Tensor, Tensor]:
        distances = (
            scaled.square().sum(1, keepdim=True) - 2 * scaled @ vectors.T + vectors.square().sum(1)
        )
        basis = torch.cat([(-distances).exp(), torch.ones_like(target)], 1)
        with torch.no_grad():
            weights = torch.linalg.solve(basis.T @ basis + ridge, basis.T @ target)
        return weights, (basis @ weights - target).square().mean()

    optimiser = torch.optim.LBFGS([vectors], max_iter=60, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimiser.zero_grad()
        error = solve()[1]
        error.backward()
        return error

    with torch.enable_grad():
        optimiser.step(closure)
    weights = solve()[0].float()
    return replace(
        svm, vectors=vectors.detach().float(), coefficients=weights[:-1], intercept=weights[-1]
    )


def _fit(
    fitted: tuple[Tensor, Tensor], held_out: tuple[Tensor, Tensor], seed: int
) -> tuple[Svm, dict[str, float]]:
    features, misses = fitted
    centre = features.mean(0)
    variances, axes = torch.linalg.eigh(features.T.cov())
    # Only in part: the weakest directions are mostly noise.
    whitening = axes / (variances.clamp(min=0) + 0.3 * variances.mean() + 1e-6).sqrt()
    svc = SVC(C=_C, gamma=_GAMMA).fit(((features - centre) @ whitening).numpy(), misses.numpy())
    full = export_svc(svc, centre=centre.numpy(), scale=whitening.numpy())
    small = _reduced(full, features, seed)

    decisions, full_decisions = (svm.decision(held_out[0])[:, 0] for svm in (small, full))
    platt = export_svc(svc, held_out=(decisions.numpy(), held_out[1].numpy()))
    facts = {
        "auc": float(roc_auc_score(held_out[1], decisions)),
        "unreduced_auc": float(roc_auc_score(held_out[1], full_decisions)),
        "unreduced_vectors": len(full.vectors),
    }
    return replace(small, slope=platt.slope, bias=platt.bias), facts


def fit_classifiers(faces: list[Face], *, seed: int = 0, views: int = VIEWS) -> ModelFile:
    """Fit on the first four fifths of the faces. The rest calibrate and test the probabilities."""
    random = np.random.default_rng(seed)
    split = len(faces) * 4 // 5
    rival, fitted, held_out = None, torch.empty(0), torch.empty(0)
    # Each round adds the misses that fool the SVMs of the one before.
    for count in (views // 6, views // 3, views // 2):
        fitted = torch.cat([fitted, _examples(faces[:split], count, random, rival)])
        held_out = torch.cat([held_out, _examples(faces[split:], count // 4, random, rival)])
        fits = {
            kind: _fit(_of_kind(fitted, kind), _of_kind(held_out, kind), seed) for kind in KINDS
        }
        svms = {kind: svm for kind, (svm, _) in fits.items()}
        rival = Likelihood(svms, range(len(PART_KINDS)), torch.device("cpu"))

    boxes = BoxRule()(torch.from_numpy(np.stack([face.points for face in faces])))
    usual = boxes.median(0).values / EYE_DISTANCE
    sizes = {kind: usual[PART_KINDS.index(kind), 2:].numpy() for kind in KINDS}
    return ModelFile(
        MODEL_KIND,
        svms=svms,
        arrays=sizes | {"spread": spread(usual[None])[1].squeeze().numpy()},
        metadata={
            "images": len(faces),
            "held_out": len(faces) - split,
            "fits": {kind: facts for kind, (_, facts) in fits.items()},
        },
    )
