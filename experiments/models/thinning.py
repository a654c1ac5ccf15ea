"""Nearly the same SVM from far fewer vectors: a reduced set (Burges 1996)."""

from dataclasses import replace

import torch
from torch import Tensor

from torchtrack.svm import Svm

_BATCH = 512


def decisions(svm: Svm, features: Tensor) -> Tensor:
    """The decision values (N, P) of any number of features."""
    return torch.cat([svm.decision(chunk) for chunk in features.split(_BATCH)])


def thin(svm: Svm, features: Tensor, count: int, *, steps: int) -> Svm:
    """An SVM of `count` vectors whose decision values on features (N, D) are close to this one's.

    The vectors start as some of the SVM's own, and move by gradient descent. A pair of classes
    counts by how probable its two are, since the other pairs hardly affect the probabilities.
    """
    random = torch.Generator().manual_seed(0)
    targets = decisions(svm, features)
    first, second = (svm.couple(targets * svm.slope + svm.bias) @ svm.pairs.T).chunk(2, 1)
    weights = 0.02 + first + second
    scaled = svm.scaled(features)

    def kernel(rows: Tensor) -> Tensor:
        exponents = torch.addmm(-vectors.square().sum(1), rows, vectors.T, alpha=2)
        return exponents.sub_(rows.square().sum(1, keepdim=True)).exp_()

    vectors = svm.vectors[torch.linspace(0, len(svm.vectors) - 1, count).long()]
    some = slice(None, None, 1 + len(scaled) // 20_000)
    start = kernel(scaled[some]).double()
    middle, level = start.mean(0), targets[some].mean(0)
    # The descent is on whitened coefficients, since the kernel's columns are much alike.
    spread, axes = torch.linalg.eigh(start.T.cov())
    whiten = axes / (spread + 1e-7).sqrt()
    mix = (whiten.T @ ((start - middle).T @ targets[some].double()) / len(start)).float()
    whiten, middle = whiten.float(), middle.float()
    rates = [{"params": vectors, "lr": 2e-3}, {"params": [mix, level], "lr": 5e-4}]
    for each in (vectors, mix, level):
        each.requires_grad_()
    optimiser = torch.optim.Adam(rates)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        rows = torch.randint(len(scaled), (_BATCH,), generator=random)
        coefficients = whiten @ mix
        errors = (
            kernel(scaled[rows]) @ coefficients + (level - middle @ coefficients) - targets[rows]
        )
        optimiser.zero_grad()
        (weights[rows] * errors.square()).mean().backward()
        optimiser.step()
        schedule.step()
    coefficients = (whiten @ mix).detach()
    intercept = level.detach() - middle @ coefficients
    return replace(svm, vectors=vectors.detach(), coefficients=coefficients, intercept=intercept)
