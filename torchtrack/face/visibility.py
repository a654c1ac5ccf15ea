"""Whether a face's eyes and mouth can be seen."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from torchtrack.io.picture import Picture

# The outlines of the left eye, the right eye and the lips, in the mesh.
OUTLINES = np.array(
    [
        [33, 160, 159, 158, 133, 153, 145, 144],
        [263, 387, 386, 385, 362, 380, 374, 373],
        [61, 39, 0, 269, 291, 405, 17, 181],
    ]
)


def _in_frame(pictures: Sequence[Picture], meshes: NDArray[np.floating]) -> NDArray[np.floating]:
    """For each outline (N, 3): 1 inside the frame, and 0.5 where a third of it is outside."""
    outlines = meshes[:, OUTLINES, :2]
    low, high = outlines.min(2), outlines.max(2)
    ends = np.array([picture.size[::-1] for picture in pictures]).reshape(-1, 1, 2) - 0.5
    inside = (np.minimum(high, ends) - np.maximum(low, -0.5) + 1e-3) / (high - low + 1e-3)
    return np.clip(inside.clip(0, 1).prod(-1) * 3 - 1.5, 0, 1)


def visible_parts(pictures: Sequence[Picture], meshes: NDArray[np.floating]) -> NDArray[np.float32]:
    """The probabilities (N, 2) that both eyes, and the mouth, of meshes (N, 468, 3) are visible."""
    parts = _in_frame(pictures, meshes)
    return np.stack([parts[:, :2].min(1), parts[:, 2]], 1).astype(np.float32)
