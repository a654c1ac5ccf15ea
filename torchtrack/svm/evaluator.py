"""The one SVM evaluator."""

from dataclasses import dataclass, fields
from functools import cached_property

import torch
from torch import Tensor

# Exponents are held above this: denormal numbers are a hundred times slower on CPUs.
_LEAST_EXPONENT = -60.0


@dataclass(frozen=True, eq=False)
class Svm:
    """A fitted one-vs-one RBF SVM for K classes, with its P = K (K - 1) / 2 pairs of classes.

    Its methods are pure tensor code, with no host synchronisation.

    Attributes:
        centre: (D,) subtracted from the features.
        scale: (D,) multiplies them, or (D, E) projects them. It includes the root of gamma.
        vectors: (S, E) the support vectors, centred and scaled.
        coefficients: (S, P) each vector's weight in each pair.
        intercept: (P,).
        slope: (P,) with `bias`, turns a decision value into the log-odds of the pair's first class.
        bias: (P,).
        pairs: (2 P, K) one-hot: the first class of each pair, then the second of each.
    """

    centre: Tensor
    scale: Tensor
    vectors: Tensor
    coefficients: Tensor
    intercept: Tensor
    slope: Tensor
    bias: Tensor
    pairs: Tensor

    def __post_init__(self) -> None:
        (count, width), pairs = self.vectors.shape, len(self.intercept)
        if not (
            self.scale.shape[0] == len(self.centre)
            and self.scale.shape[-1] == width
            and self.coefficients.shape == (count, pairs)
            and self.slope.shape == self.bias.shape == (pairs,)
            and len(self.pairs) == 2 * pairs == self.num_classes * (self.num_classes - 1)
        ):
            raise ValueError("the SVM's arrays do not fit together")
        self._extended_vectors  # noqa: B018  (made now, rather than inside a captured graph)

    @property
    def num_classes(self) -> int:
        return self.pairs.shape[1]

    @cached_property
    def _extended_vectors(self) -> Tensor:
        """(E + 2, S), so that one product with (x, |x|², 1) gives every -|x - v|²."""
        norms = self.vectors.square().sum(1, keepdim=True)
        return torch.cat([2 * self.vectors, -torch.ones_like(norms), -norms], 1).T.contiguous()

    def tensors(self) -> dict[str, Tensor]:
        """The constructor's arguments."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to(self, device: torch.device | str, dtype: torch.dtype | None = None) -> "Svm":
        """A copy on that device."""
        return Svm(**{name: value.to(device, dtype) for name, value in self.tensors().items()})

    def scaled(self, features: Tensor) -> Tensor:
        """Features (..., D) centred and scaled as the vectors are: (..., E)."""
        centred = features - self.centre
        return centred * self.scale if self.scale.ndim == 1 else centred @ self.scale

    def decision(self, features: Tensor) -> Tensor:
        """Decision values (..., P) for features (..., D), as `SVC.decision_function` with `ovo`."""
        scaled = self.scaled(features)
        norms = scaled.square().sum(-1, keepdim=True)
        exponents = torch.cat([scaled, norms, torch.ones_like(norms)], -1) @ self._extended_vectors
        return exponents.clamp_(min=_LEAST_EXPONENT).exp_() @ self.coefficients + self.intercept

    def log_odds(self, features: Tensor) -> Tensor:
        """Calibrated log-odds (..., P) of each pair's first class against its second."""
        return self.decision(features) * self.slope + self.bias

    def probabilities(self, features: Tensor) -> Tensor:
        """Calibrated probabilities (..., K) for features (..., D)."""
        return self.couple(self.log_odds(features))

    def couple(self, log_odds: Tensor) -> Tensor:
        """Probabilities (..., K) from the pairs' log-odds (..., P).

        Each class gets 1 / (1 + the sum of the odds against it), which is exact wherever the pairs
        agree with each other, and is Platt's sigmoid for two classes.
        """
        log_odds = log_odds.clamp(-30, 30)
        shares = 1 / (1 + torch.cat([-log_odds, log_odds], -1).exp() @ self.pairs)
        return shares / shares.sum(-1, keepdim=True)
