"""The one particle step that every tracker uses, and the noise that drives it."""

from torchtrack.filtering.noise import Draws, Noise
from torchtrack.filtering.step import Posterior, inherit, particle_step

__all__ = ["Draws", "Noise", "Posterior", "inherit", "particle_step"]
