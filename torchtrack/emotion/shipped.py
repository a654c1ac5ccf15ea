"""The SVMs that ship, and how any SVM is asked about arrays."""

from functools import cache, lru_cache
from pathlib import Path

import torch

from torchtrack.emotion.features import Array
from torchtrack.emotion.timeline import in_chunks
from torchtrack.svm import ModelFile, Svm, load_model

NEUTRAL = "neutral"
# The first holds `emotion`, which reads motion, and `expressive` and `relaxes`, which find the
# neutral frame of bare points. The second holds `appearance`. In each, neutral is the last class.
MOTION_PATH = Path(__file__).with_name("pretrained.npz")
APPEARANCE_PATH = Path(__file__).with_name("appearance.npz")


@cache
def shipped_file(path: Path) -> ModelFile:
    return load_model(path, kind="emotion")


def shipped_svm(name: str) -> Svm:
    return shipped_file(APPEARANCE_PATH if name == "appearance" else MOTION_PATH).svms[name]


@lru_cache(maxsize=32)
def _precise(svm: Svm, device: torch.device) -> Svm:
    """A product's last bits depend on the number of threads. In float64, rounding hides them."""
    return svm.to(device, torch.float64)


def classify(svm: Svm, features: Array, device: torch.device | str = "cpu") -> Array:
    """The probabilities (N, K) of features (N, D)."""

    def chunk(rows: slice) -> Array:
        batch = torch.from_numpy(features[rows].astype(float)).to(device)
        return _precise(svm, batch.device).probabilities(batch).cpu().numpy()

    return in_chunks(chunk, len(features))
