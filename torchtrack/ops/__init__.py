"""Pure tensor functions, batched over their leading dimensions, for CPU and CUDA alike.

Images are grey: uint8, or floats from 0 to 1 or from 0 to 255. Positions are (x, y) in pixels.
Plain numbers, lists and arrays may stand for positions, parameters and weights. docs/filters.md
builds a tracker from these functions.
"""

import numpy as np

from torchtrack.ops.blobs import dark_pixels, extents, label_blobs, largest_blob
from torchtrack.ops.hog import hog
from torchtrack.ops.ncc import ncc_maps, standardise
from torchtrack.ops.patches import cut_centred, cut_patches, read_maps
from torchtrack.ops.poses import fit_pose, invert, similarity_fitter, transform
from torchtrack.ops.resampling import multinomial_picks, normalise, resample, systematic_picks
from torchtrack.ops.sampling import (
    normal_mass,
    triangular_mass,
    truncated_normal,
    truncated_triangular,
)

# glibc gives freed memory back to the system beyond twice the largest block that it has freed, so
# each step would fault its buffers in anew. This block is never touched, and raises that limit.
np.empty(31 << 20, np.uint8)

__all__ = [
    "cut_centred",
    "cut_patches",
    "dark_pixels",
    "extents",
    "fit_pose",
    "hog",
    "invert",
    "label_blobs",
    "largest_blob",
    "multinomial_picks",
    "ncc_maps",
    "normal_mass",
    "normalise",
    "read_maps",
    "resample",
    "similarity_fitter",
    "standardise",
    "systematic_picks",
    "transform",
    "triangular_mass",
    "truncated_normal",
    "truncated_triangular",
]
