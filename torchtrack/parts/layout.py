"""How the three main parts, the first of a face's boxes (B, P, 4), lie to each other."""

from torch import Tensor

# The greatest slope between the upper parts; and, in their distance, how far aside of their middle
# and how far below it the lips may be.
_STEEPEST, _FURTHEST_ASIDE, _DEPTHS = 0.8, 0.35, (0.72, 1.7)


def spread(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Their middle (B, 2), and the root of the sum of their squared distances from it (B, 1)."""
    centres = boxes[:, :3, :2]
    middle = (centres[:, 0] + centres[:, 1] + centres[:, 2]) / 3
    return middle, (centres - middle[:, None]).square_().flatten(1).sum(1, keepdim=True).sqrt_()


def is_face(boxes: Tensor) -> Tensor:
    """Whether they lie as they can in a face (B,)."""
    left, right, lips = boxes[:, :3, :2].unbind(1)
    across_x, across_y = (right - left).unbind(1)
    down_x, down_y = (lips - (left + right) * 0.5).unbind(1)
    square = across_x * across_x + across_y * across_y
    aside = (across_x * down_x + across_y * down_y) / square
    depth = (across_x * down_y - across_y * down_x) / square
    is_level = across_y.abs() < across_x * _STEEPEST
    return is_level & (aside.abs() < _FURTHEST_ASIDE) & (depth > _DEPTHS[0]) & (depth < _DEPTHS[1])
