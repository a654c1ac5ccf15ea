"""Collecting a batch's reports on its device, and handing them to the clips in bulk."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_FRAMES = 128

Keeper = Callable[[NDArray[np.float32]], None]


class ReportLog:
    """The latest reports (B, frames, W) of every slot."""

    def __init__(self) -> None:
        self._reports: Tensor | None = None
        self._count = 0
        # Where each slot's own reports begin.
        self._firsts = np.zeros(0, np.int64)
        self._under_way: list[tuple[Tensor, Any, list[Keeper], list[int]]] = []

    @property
    def is_full(self) -> bool:
        """Whether every slot must be fetched before the next `append`."""
        return self._count == _FRAMES

    def arrange(self, sources: list[int]) -> None:
        """Make each slot a copy of the old slot that `sources` names; -1 is an empty one."""
        self._firsts = np.append(self._firsts, 0)[sources]
        if self._reports is not None:
            self._reports = self._reports[sources]

    def begin(self, slot: int) -> None:
        """Give a slot to a new clip."""
        self._firsts[slot] = self._count

    def append(self, report: Tensor) -> None:
        """Log one frame's reports (B, W)."""
        if self._reports is None:
            self._reports = report.new_empty(len(report), _FRAMES, report.shape[1])
        self._reports[:, self._count] = report
        self._count += 1

    def fetch(self, keepers: dict[int, Keeper]) -> None:
        """Start copying these slots' reports to the host, where `deliver` passes them on."""
        if self._reports is None or not keepers:
            return
        slots, done = list(keepers), None
        rows = torch.tensor(slots).to(self._reports.device, non_blocking=True)
        reports = self._reports[:, : self._count].index_select(0, rows).to("cpu", non_blocking=True)
        if self._reports.is_cuda:
            done = torch.cuda.current_stream().record_event()
        self._under_way.append(
            (reports, done, list(keepers.values()), self._firsts[slots].tolist())
        )
        if self.is_full:
            self._count = self._firsts[:] = 0

    def deliver(self) -> None:
        """Wait for the copies, and pass them on."""
        for reports, done, keepers, firsts in self._under_way:
            if done is not None:
                done.synchronize()
            for keep, rows, first in zip(keepers, reports.numpy(), firsts, strict=True):
                # A copy, or a long clip would keep the whole batch's reports alive.
                keep(rows[first:].copy())
        self._under_way.clear()
