"""Giving tracklets to people, and numbering those. This is continuity, not face recognition."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

from torchtrack.config import MAX_FACES
from torchtrack.face.identity import Signature, likeness
from torchtrack.streaming.anchors import SAME_PERSON
from torchtrack.streaming.tracklet import Tracklet

# A face that is back after more seconds than this may be someone else's.
_LONGEST_GAP = 1.0
# From this likeness on, looks speak for one person. At `SAME_PERSON` they count as half a place.
_SOME_LIKENESS = 0.7
# Above this nearness, a face has hardly moved or changed its size.
_SAME_PLACE = 0.85


@dataclass(eq=False)
class Person:
    """The tracklets that bear one number, each with its shot."""

    tracklets: list[tuple[Tracklet, int]] = field(default_factory=list)
    _signatures: deque[Signature] = field(default_factory=lambda: deque(maxlen=4))

    @property
    def latest(self) -> Tracklet:
        return self.tracklets[-1][0]

    def add(self, tracklet: Tracklet) -> None:
        shot = 0
        if self.tracklets:
            shot = self.tracklets[-1][1] + (not self._goes_on(tracklet))
            self._signatures.extend(self.latest.signatures)
        self.tracklets.append((tracklet, shot))

    def is_before_cut(self, tracklet: Tracklet) -> bool:
        """Whether the scene has changed between this person's last frame and the tracklet."""
        return self.latest.last.scene != tracklet.first.scene

    def affinity(self, tracklet: Tracklet) -> float:
        """Above 0 if the tracklet begins about where this person was, or looks like them."""
        alike = (self._likeness(tracklet) - _SOME_LIKENESS) / (SAME_PERSON - _SOME_LIKENESS) / 2
        near = self._nearness(tracklet)
        if not self.is_before_cut(tracklet):
            return max(alike, 0) + near
        # Right after a cut, whoever is there now may well be in about the same place.
        is_in_place = self._gap(tracklet) > 1 or near > _SAME_PLACE
        return alike * (alike >= 0.5) + near * is_in_place

    def _gap(self, tracklet: Tracklet) -> int:
        return tracklet.first.number - self.latest.last.number

    def _nearness(self, tracklet: Tracklet) -> float:
        before, after = self.latest.last.region, tracklet.first.region
        apart = abs(after.centre - before.centre) + abs(abs(after.axis) - abs(before.axis))
        return max(1 - apart / max(abs(before.axis), abs(after.axis)), 0)

    def _likeness(self, tracklet: Tracklet) -> float:
        pairs = product([*self._signatures, *self.latest.signatures], tracklet.signatures[:1])
        return max((likeness(*pair) for pair in pairs), default=0)

    def _goes_on(self, tracklet: Tracklet) -> bool:
        """Whether the tracklet follows a short gap, after which it must be the same person."""
        before, after = self.latest.last, tracklet.first
        is_cut = self._gap(tracklet) == 1 and before.size == after.size
        if is_cut or after.time - before.time > _LONGEST_GAP:
            return False
        if self.is_before_cut(tracklet):
            return self._likeness(tracklet) >= SAME_PERSON
        return self._nearness(tracklet) > 0


class People(list[Person]):
    """A clip's people, in the order in which they came.

    Attributes:
        have_met: Whether two faces are known to share a frame. Until then there is just one number.
    """

    have_met = False

    def add(self, tracklets: Sequence[Tracklet]) -> None:
        """Take in the tracklets that begin in one frame, after all that begin before it."""
        waiting = sorted(tracklets, key=lambda each: -abs(each.first.region.axis))
        absent = [each for each in self if any(map(each.latest.gives_way_to, waiting))]
        self.have_met |= len(self) - len(absent) + len(waiting) > 1
        scored = [(person.affinity(own), person, own) for person, own in product(absent, waiting)]
        for affinity, person, tracklet in sorted(scored, key=lambda each: -each[0]):
            if (
                affinity > 0
                and person in absent
                and tracklet in waiting
                and person.latest.gives_way_to(tracklet)
            ):
                person.add(tracklet)
                absent.remove(person)
                waiting.remove(tracklet)
        for tracklet in waiting:
            is_any_free = not self.have_met or len(self) >= MAX_FACES
            gone = [each for each in absent if each.latest.gives_way_to(tracklet)]
            free = [each for each in gone if is_any_free or each.is_before_cut(tracklet)]
            if free:
                absent.remove(free[0])
                free[0].add(tracklet)
            elif len(self) < MAX_FACES:
                self.append(Person())
                self[-1].add(tracklet)
