"""One clip or live stream: its pictures going in, block by block, and its people coming out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.config import MAX_FACES, TrackerConfig
from torchtrack.face.finder import Finder, Points
from torchtrack.io.picture import Picture
from torchtrack.landmarks import NUM_POINTS, widen
from torchtrack.streaming.anchors import Anchor, AnchorMaker
from torchtrack.streaming.appearance import Describer
from torchtrack.streaming.causal import CausalDriver
from torchtrack.streaming.drivers import Driver, Sighting
from torchtrack.streaming.given import Marking, face_under, refuse_misplaced, supposed_face
from torchtrack.streaming.offline import OfflineDriver
from torchtrack.streaming.people import Person
from torchtrack.streaming.results import Followed, Timing, lay_out, prominence
from torchtrack.streaming.scene import Frame, Scene
from torchtrack.streaming.segments import Filter
from torchtrack.tasks import Task
from torchtrack.tracks import ClipInfo

_UNSEEN = "the networks see no face at the given points, which are tracked without re-anchoring"


@dataclass
class Engine:
    """What the clips of one tracker share.

    Attributes:
        filters: Gives the particle filter for so many points.
        is_causal: Whether no later frame may be used.
    """

    config: TrackerConfig
    device: torch.device
    finder: Finder
    filters: Callable[[int], Filter]
    describer: Describer | None
    is_causal: bool


class ClipTracker:
    """Tracks one clip. `given` are the user's checked points in its first frame, if any."""

    def __init__(
        self, engine: Engine, fps: float, given: Points | None, *, is_photos: bool
    ) -> None:
        self._engine, self._fps, self._given = engine, fps, given
        self._scene = Scene(engine.finder, is_photos=is_photos)
        self._driver: Driver | None = None
        self._note: str | None = None
        self._count, self._points = 0, NUM_POINTS
        self._marked: Person | None = None
        # For each block: the frames' times, and their widths, heights and pixel aspects.
        self._blocks: list[tuple[NDArray[np.float64], NDArray[np.float64]]] = []

    def advance(self, pictures: Sequence[Picture], times: Sequence[float]) -> Task[list[Sighting]]:
        """Track the next pictures."""
        numbers = range(self._count, self._count + len(pictures))
        frames = list(map(Frame, numbers, times, pictures))
        self._count = numbers.stop
        shapes = [(*picture.size[::-1], picture.aspect) for picture in pictures]
        self._blocks.append((np.array(times, np.float64), np.array(shapes)))
        may_search = self._given is None or self._engine.config.rechecks
        if self._driver.needs_thumbnails if self._driver else may_search:
            frames = self._scene.observe(frames)
        self._driver = self._driver or (yield from self._make_driver(frames[0]))
        sightings = yield from self._driver.advance(frames)
        if self._engine.describer:
            yield from self._engine.describer.describe(
                sightings, self._fps, ends=isinstance(self._driver, OfflineDriver)
            )
        return sightings

    def forget(self) -> None:
        """Let go of the frames so far, so that a live stream's memory stays flat."""
        self._blocks.clear()
        for person in self._driver.people() if self._driver else ():
            del person.tracklets[:-1]
            person.latest.forget()

    def results(self, info: ClipInfo) -> list[Followed]:
        """The wanted face's frames, or those of each face, by number."""
        assert self._driver is not None
        people, engine = list(self._driver.people()), self._engine
        if len(people) > 1 and engine.config.rechecks and not engine.is_causal:
            people.sort(key=prominence, reverse=True)
        if given := self._driver.given_tracklet:
            self._marked = self._marked or next(
                each for each in people if each.tracklets[0][0] is given
            )
            people.sort(key=lambda person: person is not self._marked)
        times, shapes = (np.concatenate(each) for each in zip(*self._blocks, strict=True))
        timing = Timing(self._count - len(times), times, shapes[:, :2], shapes[:, 2].astype("f4"))
        note = f"at most {MAX_FACES} faces are followed" if len(people) == MAX_FACES else self._note
        info = replace(info, faces=len(people) * (not given or engine.config.rechecks), note=note)
        face = engine.config.face
        chosen = people if face == "all" else people[0 if given else int(face) :][:1]
        results = [lay_out(person, self._points, timing, info) for person in chosen]
        return results or [lay_out(Person(), self._points, timing, info)]

    def _make_driver(self, first: Frame) -> Task[Driver]:
        engine, maker = self._engine, AnchorMaker(self._engine.finder, self._engine.device)
        rechecks, given = engine.config.rechecks, None
        if self._given is not None:
            points = widen(self._given, first.picture.aspect)
            if engine.config.is_anchored:
                given = yield from self._given_anchor(first, points, maker)
                rechecks = given is not None
            if given is None:
                face = supposed_face(points)
                given = Anchor(first, face, face.points)
            given.is_exact = True
            self._points = len(given.points)
        shared = self._scene, maker, engine.filters(self._points), self._fps, given
        if rechecks and engine.config.is_anchored and not engine.is_causal:
            return OfflineDriver(*shared)
        wanted = 1 if engine.config.face == "all" else int(engine.config.face) + 1
        is_anchored = rechecks and engine.config.is_anchored
        return CausalDriver(*shared, rechecks=rechecks, is_anchored=is_anchored, wanted=wanted)

    def _given_anchor(
        self, first: Frame, points: Points, maker: AnchorMaker
    ) -> Task[Anchor | None]:
        """The anchor of the face under the given points. From then on `maker` marks as they do."""
        seen = yield from maker.finder.look(first.picture, supposed_face(points).region)
        if not (face := face_under(points, [seen] if seen else [])):
            faces = yield from maker.finder.search(first.picture)
            if not (face := face_under(points, faces)):
                refuse_misplaced(points, faces, first.picture.size)
                self._note = _UNSEEN
                return None
        maker.marking = Marking(points, face)
        [anchor] = yield from maker.of(first, [face])
        anchor.points[-len(points) :] = points
        return anchor
