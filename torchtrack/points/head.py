"""Following the whole face at a quarter of the resolution, which catches fast moves."""

import torch
from torch import Tensor

from torchtrack.ops.ncc import ncc_maps, standardise
from torchtrack.ops.patches import cut_patches

_SHRINK, _REACH = 4, 6
# NCC given up for each crop pixel of the move, which settles ties in favour of staying.
_COST = 0.004


class HeadMatcher:
    """Matches the middle of one frame's crop in the next one's."""

    def __init__(self, crop_size: int, device: torch.device) -> None:
        self._side = crop_size // _SHRINK
        steps = torch.arange(-_REACH, _REACH + 1.0, device=device) * _SHRINK
        self._moves = torch.cartesian_prod(steps, steps).flip(1)
        self._costs = self._moves.norm(dim=1) * _COST

    def shrink(self, crops: Tensor) -> Tensor:
        """Thumbnails (B, S / 4, S / 4), from every second row."""
        rows = crops[:, 1::_SHRINK].short().add_(crops[:, 3::_SHRINK])
        pairs = rows[..., ::2] + rows[..., 1::2]
        return ((pairs[..., ::2] + pairs[..., 1::2]) >> 3).byte()

    def template(self, thumbnails: Tensor, shift: Tensor) -> Tensor:
        """The template (B, 1, K) of a face that lies `shift` (B, 1, 2) off its crop's middle."""
        corner = (shift / _SHRINK).round_().add_(_REACH)
        patch, _ = cut_patches(thumbnails, corner, self._side - 2 * _REACH)
        return standardise(patch.flatten(2).float())

    def shift(self, thumbnails: Tensor, template: Tensor) -> Tensor:
        """How far (B, 1, 2) the face lies off its crop's middle, in crop pixels."""
        scores = ncc_maps(thumbnails.unsqueeze(1), template).flatten(1).sub_(self._costs)
        return self._moves.index_select(0, scores.argmax(1)).unsqueeze(1)
