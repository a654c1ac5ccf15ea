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
        values = torch.cdist(rows, vectors).square().neg().exp()
        return torch.cat([values, torch.ones(len(rows), 1)], 1)

    vectors = svm.vectors[torch.linspace(0, len(svm.vectors) - 1, count).long()]
    start = kernel(scaled[:: 1 + len(scaled) // 20_000]).double()
    # The descent is on whitened coefficients, since the kernel's columns are much alike.
    spread, axes = torch.linalg.eigh(start.T @ start / len(start))
    whiten = (axes / (spread + 1e-6).sqrt()).float()
    mix = (start.float() @ whiten).T @ targets[:: 1 + len(scaled) // 20_000] / len(start)
    optimiser = torch.optim.Adam(
        [
            {"params": [vectors.requires_grad_()], "lr": 2e-3},
            {"params": [mix.requires_grad_()], "lr": 5e-4},
        ]
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        rows = torch.randint(len(scaled), (_BATCH,), generator=random)
        errors = kernel(scaled[rows]) @ (whiten @ mix) - targets[rows]
        optimiser.zero_grad()
        (weights[rows] * errors.square()).mean().backward()
        optimiser.step()
        schedule.step()
    solution = (whiten @ mix).detach()
    return replace(
        svm, vectors=vectors.detach(), coefficients=solution[:-1].clone(), intercept=solution[-1]
    )
