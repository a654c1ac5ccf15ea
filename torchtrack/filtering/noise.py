"""Noise that depends only on the seed and on a clip's own frame number."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchtrack.config import TrackerConfig, check_count, make_config
from torchtrack.ops.resampling import PICKS, tabulate

_SETTINGS = ("num_particles", "seed", "resampling")
_TABLE_PARTICLES = 1 << 17
# Fractional parts of multiples of these spread evenly: the golden ratio, then square roots.
_LATTICE_STEPS = ((5**0.5 - 1) / 2, *(prime**0.5 % 1 for prime in (2, 3, 7, 11, 13, 17)))


class Draws(NamedTuple):
    """Noise for F filters: `uniform` (B, F, D, N) to propose, `picks` (B, F, ...) to resample."""

    uniform: Tensor
    picks: Tensor


class Noise:
    """A seeded table of noise, from which each frame number selects a run of rows.

    Looking noise up costs less than generating it, and needs no generator state in a CUDA graph.

    Args:
        config: Gives the seed, the particle count and the resampling scheme.
        device: Where the noise lies.
        filters: How many independent filters draw in a frame.
        dimensions: How many values a particle has.
        stratified: Spread a filter's draws evenly, as a shuffled and randomly shifted lattice.
            That takes 8 dimensions at most.
        settings: `num_particles`, `seed` and `resampling`, in place of those in `config`.

    >>> Noise(num_particles=500, dimensions=2).draw(7).uniform.shape
    torch.Size([1, 1, 2, 500])
    """

    def __init__(
        self,
        config: TrackerConfig | None = None,
        device: torch.device | str = "cpu",
        *,
        filters: int = 1,
        dimensions: int,
        stratified: bool = False,
        **settings: Any,
    ) -> None:
        chosen = {name: getattr(config or TrackerConfig, name) for name in _SETTINGS}
        config, device = make_config(TrackerConfig, chosen | settings), torch.device(device)
        if stratified:
            check_count("dimensions", dimensions, 1, len(_LATTICE_STEPS) + 1)
        generator = torch.Generator().manual_seed(config.seed)
        count = config.num_particles
        self._starts = min(max(_TABLE_PARTICLES // count, 16), 1024)
        rows = self._starts + filters
        uniform = torch.rand(rows, dimensions, count, generator=generator)
        if stratified:
            steps = torch.tensor([1 / count, *_LATTICE_STEPS][:dimensions], dtype=torch.float64)
            order = uniform[:, :1].argsort(-1)
            shift = torch.rand(rows, dimensions, 1, generator=generator)
            uniform = (order * steps[:, None] + shift).frac().float().clamp_(max=1 - 2**-24)
        picks = PICKS[config.resampling](torch.rand(rows, count, generator=generator))
        picks = tabulate(picks) if device.type == "cpu" else picks
        self._uniform, self._picks = uniform.to(device), picks.to(device)
        # The rows that each frame number uses; the sequence repeats after a prime number of frames.
        starts = torch.randint(self._starts, (4093, 1), generator=generator)
        self._rows = (starts + torch.arange(filters)).to(device)

    def draw(self, frame: Tensor | int | Sequence[int]) -> Draws:
        """The noise for frame numbers (B,), or for one. Equal numbers get equal noise."""
        if not isinstance(frame, Tensor) or frame.ndim != 1:
            frame = torch.as_tensor(frame, device=self._rows.device).view(-1)
        rows = self._rows.index_select(0, frame % len(self._rows))
        uniform, picks = (
            table.index_select(0, rows.view(-1)).view(*rows.shape, *table.shape[1:])
            for table in (self._uniform, self._picks)
        )
        return Draws(uniform, picks)
