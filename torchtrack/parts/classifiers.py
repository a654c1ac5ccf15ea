"""The parts' SVMs: their file, and the likelihood that they give to boxes."""

from collections.abc import Sequence
from itertools import groupby
from os import PathLike
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from torchtrack.errors import InputError
from torchtrack.ops.hog import HOG_LENGTH
from torchtrack.parts.boxes import KINDS, PART_KINDS
from torchtrack.parts.features import View
from torchtrack.svm import ModelFile, Svm, load_model

MODEL_KIND = "parts"
PRETRAINED = Path(__file__).with_name("pretrained.npz")
_LOG_STEPS = 1024
# The most boxes of a part that are looked at together, which bounds the memory.
_CHUNK = 1024


def load_classifiers(path: str | PathLike[str] | None) -> ModelFile:
    """A file from `train_parts`, or the one that ships."""
    model = load_model(PRETRAINED if path is None else path, kind=MODEL_KIND)
    shapes = {name: (len(svm.centre), svm.num_classes) for name, svm in model.svms.items()}
    sizes = {name: values.shape for name, values in model.arrays.items()}
    expected_sizes = dict.fromkeys(KINDS, (2,)) | {"spread": ()}
    if shapes != dict.fromkeys(KINDS, (HOG_LENGTH, 2)) or sizes != expected_sizes:
        raise InputError(f"{path}: damaged; expected an SVM and a size for {', '.join(KINDS)}")
    return model


class Likelihood:
    """The log-probability (B, P, N) that boxes (B, P, 4, N) in a view hold these parts."""

    def __init__(self, svms: dict[str, Svm], parts: Sequence[int], device: torch.device) -> None:
        # The last bits of a product depend on its batch. In float64, rounding hides them.
        self._dtype = torch.float64 if device.type == "cpu" else torch.float32
        runs = [(kind, len(list(run))) for kind, run in groupby(PART_KINDS[p] for p in parts)]
        self._svms = [svms[kind].to(device, self._dtype) for kind, _ in runs]
        self._counts = [count for _, count in runs]

    def __call__(self, view: View, boxes: Tensor) -> Tensor:
        if boxes.shape[-1] > _CHUNK:
            logs = torch.empty_like(boxes[:, :, 0])
            for first in range(0, boxes.shape[-1], _CHUNK):
                chunk = slice(first, first + _CHUNK)
                logs[..., chunk] = self(view, boxes[..., chunk])
            return logs
        features = view.describe(boxes).to(self._dtype).split(self._counts, 1)
        log_odds = torch.cat(
            [svm.log_odds(own)[..., 0] for svm, own in zip(self._svms, features, strict=True)], 1
        )
        return F.logsigmoid(log_odds).mul_(_LOG_STEPS).round_().float().div_(_LOG_STEPS)
