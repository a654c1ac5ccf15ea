"""Anchoring a block of frames, and linking each anchor to the next by the particle filter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from torchtrack.face.crop import Region
from torchtrack.streaming.anchors import Anchor, AnchorMaker, is_jump
from torchtrack.streaming.guesses import guess_regions
from torchtrack.streaming.links import Link, sliced
from torchtrack.streaming.model import Rows
from torchtrack.streaming.scene import Frame, Scene
from torchtrack.streaming.segments import Filter, Progress
from torchtrack.tasks import Task, gather, split_evenly

FORWARD, BACKWARD = 1, -1
# A segment whose points miss by more than this on average, in percent of the eye distance, has not
# arrived, and is tracked again from an anchor halfway.
_ASTRAY = 7.0
# A key frame's look is framed more strictly than a search's: the mouth's width depends on it.
_LEEWAY = 0.65
# Up to so many key frames in a row are looked at in turn. Such runs fill a batch side by side.
_RUN = 6


class Linker:
    """Finds the anchors and the links of one block, whose first frame may end the block before.

    Key frames have an anchor for every face: each `spacing`-th frame, both sides of a sudden
    change, and the block's ends. Anchors say nothing of who a face is; links do.

    Attributes:
        anchors: By frame number.
        links: By direction, the link that leads on from an anchor.
    """

    def __init__(
        self,
        frames: Sequence[Frame],
        spacing: int,
        scene: Scene,
        maker: AnchorMaker,
        filter: Filter,
    ) -> None:
        self.anchors: dict[int, list[Anchor]] = defaultdict(list)
        self.links: dict[int, dict[Anchor, Link]] = {FORWARD: {}, BACKWARD: {}}
        self._scene, self._maker, self._filter = scene, maker, filter
        self._frames = {frame.number: frame for frame in frames}
        self._first, self._last = frames[0].number, frames[-1].number
        self._cuts = {frame.number for frame in frames if frame.is_sudden}
        regular = {number for number in self._frames if number % spacing == 0}
        ends = {self._first, self._last, *self._cuts, *(number - 1 for number in self._cuts)}
        self._keys = (regular | ends) & self._frames.keys()
        self._searched: set[int] = set()
        self._noise: np.ndarray | None = None
        self._starts: dict[Anchor, Progress] = {}
        self._tried: set[tuple[Anchor, int]] = set()

    def run(self, known: Sequence[Anchor], *, is_searched: bool) -> Task[None]:
        """Begin with the anchors `known` in the first frame, which may need no more search."""
        self.anchors[self._first] = list(known)
        self._searched |= {self._first} if is_searched else set()
        yield from self._anchor_keys()
        while True:
            if loose := self._loose(FORWARD):
                yield from gather(self._follow(anchor, FORWARD) for anchor in loose)
            elif loose := self._loose(BACKWARD):
                yield from gather(self._follow(anchor, BACKWARD) for anchor in loose)
            elif lost := self._losses() - self._searched:
                yield from gather(map(self._search, sorted(lost)))
            else:
                break
        yield from gather(map(self._refine, list(self.links[FORWARD].values())))

    def all_anchors(self) -> Iterator[Anchor]:
        """In the order of their frames."""
        return (anchor for number in sorted(self.anchors) for anchor in self.anchors[number])

    def start(self, anchor: Anchor) -> Task[Progress]:
        """The filter's state and report at an anchor, for either direction."""
        if anchor not in self._starts:
            started = yield from self._filter.start(anchor.frame.picture, anchor.points)
            self._starts[anchor] = started
        return self._starts[anchor]

    def _anchor_keys(self) -> Task[None]:
        yield from gather(map(self._search, sorted(self._cuts - self._searched)))
        yield from gather(self._guess(anchor, FORWARD) for anchor in list(self.all_anchors()))
        for number in sorted(self._keys - self._searched):
            # A face that the next block finds is followed back no further than to this one's end.
            hurry = 4 if number == self._last else 1
            if self._scene.is_due(self._frames[number], self._regions(number), hurry=hurry):
                found = yield from self._search(number)
                yield from gather(self._guess(own, way) for own in found for way in self.links)

    def _search(self, number: int) -> Task[list[Anchor]]:
        self._searched.add(number)
        frame = self._frames[number]
        faces = yield from self._scene.search(frame, self._regions(number))
        found = yield from self._maker.of(frame, faces)
        return [anchor for anchor in found if self._place(anchor) is anchor]

    def _guess(self, anchor: Anchor, way: int) -> Task[None]:
        """Anchor the face in the further key frames of its scene, wherever that is easy."""
        ahead = (
            self._frames[number] for number in self._ahead(anchor, way) if number in self._keys
        )
        frames = takewhile(lambda frame: frame.scene == anchor.frame.scene, ahead)
        guesses = takewhile(
            lambda guess: not self._at(guess[0].number, guess[1]),
            guess_regions(anchor.frame, anchor.face.region, frames),
        )
        runs = split_evenly(list(guesses), _RUN)
        yield from gather(self._look_in_turn(anchor, run) for run in runs)

    def _look_in_turn(self, start: Anchor, guesses: Sequence[tuple[Frame, Region]]) -> Task[None]:
        """Each look corrects the next guess, which then seldom needs a second one."""
        shift, axis, seen = 0j, start.face.region.axis, []
        for frame, guess in guesses:
            region = Region(guess.centre + shift, axis)
            if face := (yield from self._maker.finder.look(frame.picture, region, leeway=_LEEWAY)):
                shift, axis = face.region.centre - guess.centre, face.region.axis
                seen.append(self._maker.of(frame, [face]))
        for [anchor] in (yield from gather(seen)):
            self._place(anchor)

    def _follow(self, anchor: Anchor, way: int) -> Task[None]:
        """Track from an anchor toward the next, and link it to the furthest that is reached."""
        self._tried.add((anchor, way))
        numbers = self._segment(anchor, way)
        pictures = [self._frames[number].picture for number in numbers]
        if pictures[0].size != anchor.frame.picture.size:
            return
        state, first = yield from self.start(anchor)
        _, rest = yield from self._filter.track(state, pictures, numbers[0])
        rows = {name: np.concatenate([first[name], rest[name]]) for name in rest}
        if len(numbers) > 2:  # a shorter segment has no usual change of its own
            self._noise = np.sort(rest["change"], 0)[(len(numbers) - 1) // 2]
        noise = np.zeros_like(rest["change"][0]) if self._noise is None else self._noise
        is_jolted = [self._frames[max(number, number - way)].is_jolted for number in numbers]
        jumps = is_jump(rest["change"], noise, is_jolted)
        jumps[-1] |= max(numbers[-1], numbers[-1] - way) in self._cuts
        is_broken = jumps | ~rest["success"]
        reach = max(int(is_broken.argmax()), 1) if is_broken.any() else len(numbers)
        while reach:
            reached = sliced(rows, slice(reach + 1))
            if link := (yield from self._arrive(anchor, way, reached, noise, jumps[0])):
                self._add(link)
                return
            reach //= 2

    def _arrive(
        self, anchor: Anchor, way: int, rows: Rows, noise: np.ndarray, has_jumped: bool
    ) -> Task[Link | None]:
        """The link to the face that is where these reports end, if they can be trusted."""
        steps = len(rows["points"]) - 1
        number, region = anchor.frame.number + way * steps, anchor.region_at(rows["points"][-1])
        end = self._at(number, region) or (yield from self._look(number, region))
        if end is None or end in self.links[-way] or anchor in self.links[way]:
            return None
        link = Link.of(anchor, end, rows, noise)
        is_astray = link.misses.mean() > _ASTRAY
        if steps > 1:
            return None if is_astray else link
        if has_jumped or is_astray:
            if not end.follows(anchor, rows["change"][1]):
                return None
            end.note_jump()
        return link

    def _refine(self, link: Link) -> Task[None]:
        """Add anchors where the filter may have missed what the eyes or the lips did."""
        if (number := link.worst_frame()) is None:
            return
        region = link.region(number)
        anchor = yield from self._maker.look(self._frames[number], region)
        if anchor is None or not anchor.face.region.overlaps(region):
            link.is_doubted = True
            return
        self.anchors[number].append(anchor)
        yield from gather(self._refine(self._add(half)) for half in link.split(anchor))

    def _look(self, number: int, region: Region) -> Task[Anchor | None]:
        anchor = yield from self._maker.look(self._frames[number], region, leeway=_LEEWAY)
        return anchor and self._place(anchor)

    def _place(self, anchor: Anchor) -> Anchor | None:
        """The face's one anchor in its frame; None if a link already passes there."""
        number, region = anchor.frame.number, anchor.face.region
        if any(map(region.overlaps, self._regions(number))):
            return self._at(number, region)
        self.anchors[number].append(anchor)
        return anchor

    def _add(self, link: Link) -> Link:
        self.links[FORWARD][link.first] = self.links[BACKWARD][link.last] = link
        return link

    def _at(self, number: int, region: Region) -> Anchor | None:
        near = [each for each in self.anchors.get(number, ()) if each.face.region.overlaps(region)]
        return min(
            near, key=lambda each: abs(each.face.region.centre - region.centre), default=None
        )

    def _regions(self, number: int) -> list[Region]:
        """Those of the faces that are known in a frame."""
        passing = () if number in self._keys else self.links[FORWARD].values()
        return [anchor.face.region for anchor in self.anchors.get(number, ())] + [
            link.region(number)
            for link in passing
            if link.first.frame.number < number < link.last.frame.number
        ]

    def _ahead(self, anchor: Anchor, way: int) -> range:
        end = self._last if way == FORWARD else self._first
        return range(anchor.frame.number + way, end + way, way)

    def _segment(self, anchor: Anchor, way: int) -> range:
        """The frames up to the next key frame, or to a nearer anchor that may be this face's."""
        ahead, own = self._ahead(anchor, way), anchor.face.region

        def is_target(other: Anchor) -> bool:
            is_near = abs(other.face.region.centre - own.centre) < 0.6 * abs(own.axis)
            return is_near and other not in self.links[-way]

        stops = (n in self._keys or any(map(is_target, self.anchors.get(n, ()))) for n in ahead)
        return ahead[: next(index for index, is_stop in enumerate(stops) if is_stop) + 1]

    def _loose(self, way: int) -> list[Anchor]:
        """The anchors from which the filter has yet to be run in this direction."""
        return [
            anchor
            for anchor in self.all_anchors()
            if anchor not in self.links[way]
            and (anchor, way) not in self._tried
            and self._ahead(anchor, way)
        ]

    def _losses(self) -> set[int]:
        """The frames in which a face has just gone, perhaps only to another place."""
        ends = (anchor for anchor in self.all_anchors() if anchor not in self.links[FORWARD])
        return {anchor.frame.number + 1 for anchor in ends} & self._frames.keys()
