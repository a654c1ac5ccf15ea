"""Nearly the same SVM from far fewer vectors: a reduced set."""

from dataclasses import replace

import torch
from torch import Tensor

from torchtrack.svm import Svm

_BATCH = 256


def decisions(svm: Svm, features: Tensor) -> Tensor:
    """The decision values (N, P) of any number of features."""
    return torch.cat([svm.decision(chunk) for chunk in features.split(_BATCH)])


def probabilities(svm: Svm, features: Tensor) -> Tensor:
    """The probabilities (N, K) of any number of features."""
    return svm.couple(decisions(svm, features) * svm.slope + svm.bias)


def _kernel(rows: Tensor, vectors: Tensor) -> Tensor:
    exponents = torch.addmm(-vectors.square().sum(1), rows, vectors.T, alpha=2)
    return exponents.sub_(rows.square().sum(1, keepdim=True)).exp_()


def thin(svm: Svm, features: Tensor, targets: Tensor, count: int, *, steps: int) -> Svm:
    """An SVM of `count` vectors, whose probabilities for features (N, D) follow targets (N, K).

    It starts from some of the SVM's own vectors, fitted to its decision values by least squares.
    Gradient descent on the cross-entropy then moves the vectors, their coefficients and the metric.
    A row of the targets may sum to more than 1, to count for more.
    """
    random, scaled = torch.Generator().manual_seed(0), svm.scaled(features)
    vectors = svm.vectors[torch.linspace(0, len(svm.vectors) - 1, count).long()]
    some = torch.randperm(len(scaled), generator=random)[:20_000]
    start, values = _kernel(scaled[some], vectors).double(), decisions(svm, features[some])
    middle, level = start.mean(0), values.mean(0)
    # The descent is on whitened coefficients, since the kernel's columns are much alike.
    spread, axes = torch.linalg.eigh(start.T.cov())
    whiten = axes / (spread + 1e-7).sqrt()
    mix = (whiten.T @ ((start - middle).T @ values.double()) / len(start)).float()
    whiten, middle, metric = whiten.float(), middle.float(), torch.eye(scaled.shape[1])
    rates = ((vectors, 1e-3), (mix, 3e-4), (level, 3e-4), (metric, 3e-4))
    optimiser = torch.optim.Adam([{"params": x.requires_grad_(), "lr": rate} for x, rate in rates])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        rows = torch.randint(len(scaled), (_BATCH,), generator=random)
        margins = (_kernel(scaled[rows] @ metric, vectors) - middle) @ (whiten @ mix) + level
        optimiser.zero_grad()
        chances = svm.couple(margins * svm.slope + svm.bias)
        (-targets[rows] * chances.log()).sum(1).mean().backward()
        optimiser.step()
        schedule.step()
    coefficients = (whiten @ mix).detach()
    return replace(
        svm,
        scale=(svm.scale.diag() if svm.scale.ndim == 1 else svm.scale) @ metric.detach(),
        vectors=vectors.detach(),
        coefficients=coefficients,
        intercept=level.detach() - middle @ coefficients,
    )
