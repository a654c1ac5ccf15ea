"""A link: a segment that arrived, and so shows that its two anchors are one face."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from torchtrack.face.crop import Region
from torchtrack.face.finder import Points
from torchtrack.streaming.anchors import UNLIKE, Anchor, resemblance
from torchtrack.streaming.model import Rows

# A point that misses its anchor by this many percent of the eye distance calls for one in between.
# That holds for a link of so many frames; a shorter one, which misleads less, may miss by more.
_SPLIT, _SPLIT_FRAMES = 4.5, 15


def sliced(rows: Rows, frames: slice) -> Rows:
    """The reports of some frames."""
    return {name: values[frames] for name, values in rows.items()}


def outvote(before: "Link", after: "Link") -> None:
    """Overrule the visibility at the anchor between two links, where both its neighbours disagree
    with it though it looks like one of them."""
    own, first, last = before.last.visible, before.first.visible, after.last.visible
    is_outvoted = (first == last) & (before.ends_alike() | after.ends_alike())
    before.last.visible = np.where(is_outvoted, first, own)


@dataclass(eq=False)
class Link:
    """The filter's reports from the frame of `first` to that of `last`, both included.

    Attributes:
        noise: The usual change (P,) of each point's patch between two frames.
        is_doubted: Whether the network saw no face in its worst frame.
    """

    first: Anchor
    last: Anchor
    rows: Rows
    noise: NDArray[np.float32]
    is_doubted: bool = False

    @classmethod
    def of(cls, start: Anchor, end: Anchor, rows: Rows, noise: NDArray[np.float32]) -> "Link":
        """From reports in the order of tracking, which may run back in time."""
        if start.frame.number < end.frame.number:
            return cls(start, end, rows, noise)
        rows = sliced(rows, slice(None, None, -1))
        return cls(end, start, rows | {"change": np.roll(rows["change"], 1, 0)}, noise)

    def __len__(self) -> int:
        return self.last.frame.number - self.first.frame.number

    @cached_property
    def misses(self) -> NDArray[np.floating]:
        """How far each point's (P,) moves fall short of the anchors', in percent."""
        path = self.rows["points"]
        moved = self.last.points - self.first.points
        return np.linalg.norm(moved - (path[-1] - path[0]), axis=1) / self.last.percent

    @cached_property
    def points(self) -> Points:
        """The filter's points (L + 1, P, 2), with the misses shared out evenly over the frames."""
        path = self.rows["points"]
        share = np.linspace(0, 1, len(path), dtype=np.float32)[:, None, None]
        before, after = self.first.points - path[0], self.last.points - path[-1]
        return path + before * (1 - share) + after * share

    @cached_property
    def _resemblances(self) -> NDArray[np.floating]:
        """Of each frame's eyes and mouth to those of the first and the last: (2, L + 1, 2)."""
        patches = self.rows["patches"]
        return np.stack([resemblance(patches, patches[end], self.noise) for end in (0, -1)])

    def region(self, number: int) -> Region:
        """The face's region in one of the link's frames."""
        step = number - self.first.frame.number
        return (self.first if 2 * step < len(self) else self.last).region_at(self.points[step])

    def worst_frame(self) -> int | None:
        """The number of the frame that most needs an anchor, if any does."""
        if len(self) < 2:
            return None
        either = self._resemblances.max(0)[1:-1]
        # What is hidden at both ends shows nothing that an anchor would put right.
        is_seen = self.first.visible | self.last.visible
        scores = np.where(is_seen, either, 1).min(1)
        miss = self.misses.max() * (len(self) / _SPLIT_FRAMES) ** 0.5
        if scores.min() >= UNLIKE and (miss <= _SPLIT or not is_seen.all()):
            return None
        return self.first.frame.number + 1 + int(scores.argmin())

    def split(self, anchor: Anchor) -> tuple["Link", "Link"]:
        """The links on either side of a new anchor."""
        step = anchor.frame.number - self.first.frame.number
        return (
            Link(self.first, anchor, sliced(self.rows, slice(step + 1)), self.noise),
            Link(anchor, self.last, sliced(self.rows, slice(step, None)), self.noise),
        )

    def ends_alike(self) -> NDArray[np.bool_]:
        """Whether the eyes, and the mouth, look the same at both anchors."""
        return self._resemblances[0, -1] >= UNLIKE

    def visible(self) -> NDArray[np.bool_]:
        """Whether each frame's eyes and mouth (L + 1, 2) show, as at the end that they resemble."""
        first, last = self._resemblances
        visible = np.where(first >= last, self.first.visible, self.last.visible)
        if self.is_doubted:
            visible &= np.maximum(first, last) >= UNLIKE
        visible[0], visible[-1] = self.first.visible, self.last.visible
        return visible
