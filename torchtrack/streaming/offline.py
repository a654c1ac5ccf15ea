"""Following faces with the help of later frames: between anchors, in both directions."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from torchtrack.streaming.anchors import Anchor
from torchtrack.streaming.drivers import Driver, Sighting
from torchtrack.streaming.linker import BACKWARD, FORWARD, Linker
from torchtrack.streaming.links import outvote, sliced
from torchtrack.streaming.people import People
from torchtrack.streaming.scene import Frame
from torchtrack.streaming.tracklet import End, Tracklet
from torchtrack.tasks import Task, gather


class OfflineDriver(Driver):
    """Links each block's anchors, and strings the links into tracklets."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._tracklets: list[Tracklet] = []
        self._before: list[Frame] = []
        # The tracklets that reach the last block's end, by their anchors there.
        self._open: dict[Anchor, Tracklet] = {}

    def advance(self, frames: Sequence[Frame]) -> Task[list[Sighting]]:
        block = [*self._before, *frames]
        linker = Linker(block, self._spacing, self._scene, self._maker, self._filter)
        known = [self._given] if self._given else list(self._open)
        yield from linker.run(known, is_searched=bool(self._before))
        going_on, self._open = self._open, {}
        chains = yield from gather(
            self._string(anchor, going_on.get(anchor), linker, block)
            for anchor in linker.all_anchors()
            if anchor not in linker.links[BACKWARD]
        )
        self._before, self._given = block[-1:], None
        return [sighting for chain in chains for sighting in chain]

    def _string(
        self,
        anchor: Anchor,
        tracklet: Tracklet | None,
        linker: Linker,
        block: Sequence[Frame],
    ) -> Task[list[Sighting]]:
        """Add the links that lead on from an anchor to its tracklet, or to a new one."""
        sightings, links = [], linker.links[FORWARD]
        if tracklet is None:
            _, rows = yield from linker.start(anchor)
            tracklet = Tracklet(anchor, rows | {"success": np.ones(1, bool)}, is_causal=False)
            self._tracklets.append(tracklet)
            self.given_tracklet = tracklet if anchor is self._given else self.given_tracklet
            sightings.append(Sighting(tracklet, [anchor.frame], anchor.points[None]))
        while link := links.get(anchor):
            if link.last in links:
                outvote(link, links[link.last])
            anchor, end = link.last, link.last.frame.number - block[0].number + 1
            rows = sliced(link.rows, slice(1, None)) | {"success": np.ones(len(link), bool)}
            last = End.of(anchor.frame, anchor.face.region)
            tracklet.extend(rows, link.rows["points"][0], link.visible()[1:], last, anchor)
            sightings.append(Sighting(tracklet, block[end - len(link) : end], link.points[1:]))
        if anchor.frame is block[-1]:
            self._open[anchor] = tracklet
        else:
            tracklet.remember(anchor)
        return sightings

    def people(self) -> People:
        people, ordered = People(), sorted(self._tracklets, key=lambda each: each.first.number)
        people.have_met = not all(a.gives_way_to(b) for a, b in pairwise(ordered))
        for _, tracklets in groupby(ordered, lambda each: each.first.number):
            people.add(list(tracklets))
        return people
