"""Mode `best` against the same work done a particle at a time with OpenCV and scikit-learn.

OMP_NUM_THREADS=1 python -m experiments.benchmarks.parts_speed
"""

import time
from collections.abc import Callable

import cv2
import numpy as np
import torch
from sklearn.svm import SVC

from torchtrack import PartTracker
from torchtrack.ops.hog import HOG_LENGTH, ORIENTATIONS
from torchtrack.parts.boxes import LIPS, PART_KINDS, BoxRule, to_corner
from torchtrack.parts.classifiers import load_classifiers
from torchtrack.synthetic import make_clip

_PARTICLES = 100
# Three components, then five.
_PARTS = (*range(LIPS + 1), *range(LIPS, len(PART_KINDS)))
# Fewer pixels than torchtrack looks at in a box, and so in the peer's favour.
_WINDOW = (16, 16)


def _stand_in(vectors: int, random: np.random.Generator) -> SVC:
    """An RBF SVM with so many support vectors, and so with the cost of the one that ships."""
    svc = SVC(gamma=10).fit(random.random((vectors, HOG_LENGTH)), np.arange(vectors) % 2)
    assert len(svc.support_) == vectors
    return svc


def peer_likelihoods(
    frames: np.ndarray, points: np.ndarray, *, batched: bool
) -> Callable[[], None]:
    """A job that scores 100 boxes and their mean for all 8 parts of each frame, and does no more.

    If `batched`, scikit-learn gets all of a part's descriptors in one call.
    """
    random = np.random.default_rng(0)
    svms = {
        kind: _stand_in(len(svm.vectors), random)
        for kind, svm in load_classifiers(None).svms.items()
    }
    hog = cv2.HOGDescriptor(
        _WINDOW, _WINDOW, (8, 8), (8, 8), ORIENTATIONS, 1, 8.0, 0, 0.2, False, 64, True
    )
    boxes = to_corner(BoxRule()(torch.tensor(points, dtype=torch.float32))).numpy()[:, _PARTS, None]
    boxes = (boxes + random.normal(0, 2, (*boxes.shape[:2], _PARTICLES + 1, 4))).clip(1).astype(int)

    def describe(frame: np.ndarray, x: int, y: int, width: int, height: int) -> np.ndarray:
        return np.asarray(hog.compute(cv2.resize(frame[y : y + height, x : x + width], _WINDOW)))

    def job() -> None:
        for frame, parts in zip(frames, boxes.tolist(), strict=True):
            for part, particles in zip(_PARTS, parts, strict=True):
                svc = svms[PART_KINDS[part]]
                features = np.array([describe(frame, *box) for box in particles])
                for rows in np.split(features, [_PARTICLES] if batched else len(features)):
                    svc.decision_function(rows)

    return job


def compare(*, frames: int = 60, clips: int = 8, repeats: int = 5) -> dict[str, float]:
    """Frames a second of CPU time on one core: the median of `repeats` turns, taken in rotation.

    `one_clip` and `batch` are the whole tracker; `per_particle` and `per_part` are the peers'
    likelihoods alone, with a call of scikit-learn for each particle or for each part.
    """
    clip = make_clip("happiness", frames=frames, grey=True)
    tracker = PartTracker(mode="best", num_particles=_PARTICLES, device="cpu", reanchor=False)
    few = slice(max(frames // 10, 1))
    jobs: dict[str, tuple[Callable[[], object], int]] = {
        "one_clip": (lambda: tracker.track([clip.frames], [clip.points[0]]), frames),
        "batch": (
            lambda: tracker.track([clip.frames] * clips, [clip.points[0]] * clips),
            frames * clips,
        ),
        "per_particle": (
            peer_likelihoods(clip.frames[few], clip.points[few], batched=False),
            few.stop,
        ),
        "per_part": (peer_likelihoods(clip.frames, clip.points, batched=True), frames),
    }
    threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    rates: dict[str, list[float]] = {name: [] for name in jobs}
    try:
        for _ in range(repeats + 1):
            for name, (job, count) in jobs.items():
                began = time.process_time()
                job()
                rates[name].append(count / (time.process_time() - began))
    finally:
        torch.set_num_threads(threads[0])
        cv2.setNumThreads(threads[1])
    return {name: float(np.median(values[1:])) for name, values in rates.items()}


if __name__ == "__main__":
    for name, rate in compare().items():
        print(f"{name}: {rate:.1f} frames/s")
