"""How the parts' particles move."""

from torch import Tensor

from torchtrack.ops.sampling import central_normal

# A detector places the parts only roughly, so the filters run on its frame several times, with
# the noise of these frame numbers.
SETTLING_FRAMES = (-1, -2, -3)
_LONGEST_STEP = 3.0


def walk(deviations: Tensor, uniform: Tensor) -> Tensor:
    """The steps of a normal random walk, truncated at three standard deviations."""
    limit = deviations * _LONGEST_STEP
    return central_normal(deviations.new_zeros(()), deviations, -limit, limit, uniform)
