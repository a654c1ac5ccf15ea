"""A tracklet: one face, for as long as it is followed without a break."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchtrack.face.crop import Region
from torchtrack.face.finder import Points
from torchtrack.face.identity import Signature
from torchtrack.landmarks import INDEX
from torchtrack.streaming.anchors import Anchor
from torchtrack.streaming.model import Rows
from torchtrack.streaming.scene import Frame
from torchtrack.streaming.smoother import Smoother

# Variances, in percent of the eye distance, squared. A move's is this polynomial in the NCC by
# which the point's patch changed; and so many times that for the mouth's corners, which slide.
_MOVE, _CORNERS = (0.04, 20.0, 400.0), 4.0
# An anchor's: for the points, and for their `motion`, in which the filter has the say.
_ANCHOR = (1.0, 100.0)
# The part of a segment's miss beyond this is the filter's fault, and adds to its moves' variance.
_SLIP = 4.0
# What is left of the confidence for each part that is hidden.
_HIDDEN = 0.6
# The most seconds for which a hand that has passed over a face may be followed beside it.
_LONGEST_GHOST = 0.5


class End(NamedTuple):
    """When and where a tracklet begins or ends."""

    number: int
    time: float
    scene: int
    size: tuple[int, int]
    region: Region

    @classmethod
    def of(cls, frame: Frame, region: Region) -> "End":
        return cls(frame.number, frame.time, frame.scene, frame.picture.size, region)


def _without_glimpses(visible: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A part that shows for just a frame or two, beside hidden ones, counts as hidden."""
    if len(visible) < 3:
        return visible
    padded = np.pad(visible, ((2, 2), (0, 0)))
    lasts = padded[:-2] & padded[1:-1] & padded[2:]
    return lasts[:-2] | lasts[1:-1] | lasts[2:]


class Tracklet:
    """Collects one face's reports and anchors. Unless `is_causal`, later anchors count too.

    Attributes:
        signatures: How the face looks at its first anchor, and at its last once it has ended.
        samples: By name, the frames and the values of what only some frames have.
        misses: How far the filter was from each anchor that it ran into, in percent.
        area: The face's size times its frames.
        begins_hidden, ends_hidden: Whether a part is hidden in its first frame, and in its last.
    """

    def __init__(self, anchor: Anchor, rows: Rows, *, is_causal: bool) -> None:
        self.first = self.last = End.of(anchor.frame, anchor.face.region)
        self.signatures: list[Signature] = []
        self.samples: dict[str, list[tuple[int, NDArray]]] = defaultdict(list)
        self.misses: list[float] = []
        self.area, self.begins_hidden = 0.0, not anchor.visible.all()
        self._is_causal = is_causal
        self._rows: dict[str, list[NDArray]] = defaultdict(list)
        self._path = anchor.points.astype(np.float32).astype(np.float64)
        self._clock = np.zeros((len(self._path), 1))
        self._anchors: list[int] = []
        self._smoother = Smoother(len(self._path), (0, 0) if anchor.is_exact else _ANCHOR)
        self._note(anchor)
        self._keep(rows, anchor.visible[None], self._path[None], self._clock[None])
        self.remember(anchor)

    def extend(
        self,
        rows: Rows,
        before: Points,
        visible: NDArray[np.bool_],
        last: End,
        anchor: Anchor | None = None,
    ) -> None:
        """Add the next frames, up to `last`, which may have an `anchor`.

        `before` are the filter's points in the frame before them, and `visible` is (L, 2).
        """
        path = rows["points"] + (self._path - before)
        change = rows.get("change", np.zeros(path.shape[:2]))
        change = change[..., None].clip(0)
        variances = _MOVE[0] + (_MOVE[1] + _MOVE[2] * change) * change
        variances[:, [INDEX["mouth_left"], INDEX["mouth_right"]]] *= _CORNERS
        if anchor is not None:
            miss = np.linalg.norm(anchor.points - path[-1] - self._gap, axis=1) / anchor.percent
            self.misses.append(float(miss.mean()))
            variances += (miss[:, None] - _SLIP).clip(0) ** 2 * variances / variances.sum(0)
        clock = self._clock + variances.cumsum(0)
        self._path, self._clock, self.last = path[-1], clock[-1], last
        if anchor is not None:
            self._smoother.add(self._clock, anchor.points - self._path, _ANCHOR)
            self._note(anchor)
        self._keep(rows, visible, path, clock)

    def gives_way_to(self, later: "Tracklet") -> bool:
        """Whether it ends before a later one begins, or just went on with what hid the face."""
        last, first = self.last, later.first
        if last.number < first.number:
            return True
        is_near = abs(last.region.centre - first.region.centre) < 0.6 * abs(first.region.axis)
        is_brief = last.time - first.time < _LONGEST_GHOST and last.number < later.last.number
        return is_near and is_brief and (self.ends_hidden or later.begins_hidden)

    def remember(self, anchor: Anchor) -> None:
        """Keep how the face looks at this anchor, in place of any but the first."""
        if anchor.signature is not None:
            self.signatures[1:] = [anchor.signature]

    def forget(self) -> None:
        """Let go of the frames so far. A causal tracklet goes on as it would have."""
        for store in (self._rows, self.samples, self.misses, self._anchors):
            store.clear()
        self._smoother.forget()

    def rows(self) -> Rows:
        """The frames' reports, with `visible`, `motion` and the final points."""
        rows = {name: np.concatenate(parts) for name, parts in self._rows.items()}
        if not self._is_causal:
            anchors = np.subtract(self._anchors, self.first.number)
            corrections = self._smoother.corrections(rows.pop("clock"), anchors)
            rows["points"], rows["motion"] = rows["points"] + corrections
            rows["visible"] = _without_glimpses(rows["visible"])
        rows["confidence"] *= np.where(rows["visible"], 1, _HIDDEN).prod(1)
        return rows

    def _note(self, anchor: Anchor) -> None:
        self._gap = anchor.points - self._path
        self._anchors.append(anchor.frame.number)
        if anchor.face.mesh is not None:
            self.samples["meshes"].append((anchor.frame.number, anchor.face.mesh))

    def _keep(self, rows: Rows, visible: NDArray[np.bool_], path: Any, clock: Any) -> None:
        kept = {name: rows[name].copy() for name in rows.keys() - {"points", "change", "patches"}}
        if self._is_causal:
            kept["points"], kept["motion"] = (path + self._smoother.correction[:, None]).astype(
                "f4"
            )
        else:
            kept["points"], kept["clock"] = path.astype(np.float32), clock
        for name, values in (kept | {"visible": visible}).items():
            self._rows[name].append(values)
        self.ends_hidden = not visible[-1].all()
        self.area += abs(self.last.region.axis) * len(path)
