"""Following faces forward only, from a state that is carried from frame to frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchtrack.face.crop import Region
from torchtrack.face.finder import Face, Points
from torchtrack.face.inference import Look
from torchtrack.io.picture import Picture
from torchtrack.streaming.anchors import UNLIKE, Anchor, is_jump, resemblance
from torchtrack.streaming.drivers import Driver, Sighting
from torchtrack.streaming.model import Rows
from torchtrack.streaming.people import People
from torchtrack.streaming.scene import Frame
from torchtrack.streaming.tracklet import End, Tracklet
from torchtrack.tasks import Task, gather

# The most frames that are tracked at a go, where no network is consulted in between.
_HOP = 16
# With nobody in view, searches are this many times as frequent as where a face is followed back.
_HURRY = 8
# The share by which a frame moves the estimate of the usual change, and the most that it adds.
_NOISE_GAIN, _NOISE_STEP = 0.2, 0.05


@dataclass(eq=False)
class _Follower:
    """All that is carried along with one face.

    Attributes:
        state: The model's.
        anchor: The latest one, at which the model's report was `at_anchor`.
        points: The model's latest.
        noise: The usual change of each point's patch between two frames.
        glimpse: A copy of the face in the latest frame, to compare with after a jump.
        waited: The frames since the face was last looked for.
    """

    tracklet: Tracklet
    state: Any
    anchor: Anchor
    at_anchor: Rows
    points: Points
    noise: NDArray[np.float32]
    glimpse: Look | None = None
    waited: int = 0

    @property
    def region(self) -> Region:
        return self.tracklet.last.region

    def has_jumped(self, frame: Frame, rows: Rows) -> bool:
        """Whether a frame's report leaves it in doubt that this is still the same face."""
        return frame.is_sudden or bool(is_jump(rows["change"][0], self.noise, frame.is_jolted))


class CausalDriver(Driver):
    """Tracks with past anchors only.

    Args:
        rechecks: Whether faces are looked for again. If not, each is one segment to the clip's end.
        is_anchored: Whether those looks are anchors. If not, the model says when one is due.
        wanted: Without `rechecks`, the searches stop once there are this many faces.
    """

    def __init__(self, *arguments: Any, rechecks: bool, is_anchored: bool, wanted: int) -> None:
        super().__init__(*arguments)
        self._rechecks, self._wanted = rechecks, 1 if self._given else wanted
        self._is_anchored = is_anchored
        self._followers: list[_Follower] = []
        self._people = People()

    @property
    def needs_thumbnails(self) -> bool:
        return self._rechecks or len(self._followers) + bool(self._given) < self._wanted

    def people(self) -> People:
        return self._people

    def advance(self, frames: Sequence[Frame]) -> Task[list[Sighting]]:
        sightings: list[Sighting] = []
        while frames:
            count = 1 if self.needs_thumbnails or self._given else _HOP
            hop = list(next(groupby(frames[:count], lambda frame: frame.picture.size))[1])
            sightings += yield from self._hop(hop)
            frames = frames[len(hop) :]
        return sightings

    def _hop(self, frames: Sequence[Frame]) -> Task[list[Sighting]]:
        before, sightings = self._followers, []
        followed = yield from gather(self._follow(each, frames) for each in before)
        self._followers = []
        for follower, sighting in zip(before, followed, strict=True):
            if sighting is not None:
                self._followers.append(follower)
                sightings.append(sighting)
        has_lost = len(self._followers) < len(before)
        if anchors := (yield from self._newcomers(frames[-1], has_lost=has_lost)):
            started = yield from gather(map(self._start, anchors))
            self._followers += started
            self._people.add([each.tracklet for each in started])
            if self._given:
                self._given, self.given_tracklet = None, started[0].tracklet
            sightings += [
                Sighting(each.tracklet, frames[-1:], each.points[None]) for each in started
            ]
        return sightings

    def _newcomers(self, frame: Frame, *, has_lost: bool) -> Task[list[Anchor]]:
        given = [self._given] if self._given else []
        if not self.needs_thumbnails:
            return given
        known = [each.face.region for each in given] + [each.region for each in self._followers]
        hurry = 1 if self._rechecks and len(known) >= max(len(self._people), 1) else _HURRY
        # No frame of a live stream should wait for both an anchor and a routine search.
        is_free = len(self._followers) != 1 or self._followers[0].waited > 0
        is_due = is_free and self._scene.is_due(frame, known, hurry=hurry)
        if not (has_lost or frame.is_sudden or is_due):
            return given
        faces = yield from self._scene.search(frame, known)
        return given + (yield from self._maker.of(frame, faces))

    def _start(self, anchor: Anchor) -> Task[_Follower]:
        state, rows = yield from self._filter.start(anchor.frame.picture, anchor.points)
        rows = rows | {"success": rows["success"] | self._is_anchored}
        noise = np.zeros(len(anchor.points), np.float32)
        tracklet = Tracklet(anchor, rows, is_causal=True)
        follower = _Follower(tracklet, state, anchor, rows, rows["points"][0], noise)
        self._keep_glimpse(follower, anchor.frame)
        return follower

    def _follow(self, follower: _Follower, frames: Sequence[Frame]) -> Task[Sighting | None]:
        """Track one face through the frames. Gives None if its tracklet has ended."""
        frame, pictures = frames[-1], [each.picture for each in frames]
        if frame.picture.size != follower.anchor.frame.picture.size:
            if self._rechecks:
                return None
            yield from self._rescale(follower, frames[0])
        follower.state, rows = yield from self._filter.track(
            follower.state, pictures, frames[0].number
        )
        before, follower.points = follower.points, rows["points"][-1]
        follower.waited += len(frames)
        is_held = rows["success"][-1]
        region = follower.anchor.region_at(follower.points) if is_held else follower.region
        anchor = None
        if self._is_anchored:
            if frame.number == follower.tracklet.first.number + 1 and not frame.is_jolted:
                follower.noise = rows["change"][0].copy()
            if self._needs_anchor(follower, frame, rows):
                anchor = yield from self._anchor(follower, frame, region, rows)
                if anchor is None:
                    return None
                rows = rows | {"success": np.ones(1, bool)}
                yield from self._restart(follower, anchor, None)
            step = np.minimum(rows["change"][0] - follower.noise, _NOISE_STEP)
            follower.noise = follower.noise + _NOISE_GAIN * step
        elif self._rechecks and self._is_due(follower, rows):
            follower.waited = 0
            if found := (yield from self._maker.look(frame, region)):
                rows = yield from self._restart(follower, found, follower.state)
                region = found.face.region
            if not rows["success"][-1]:
                return None
        last = End.of(frame, anchor.face.region if anchor else region)
        visible = np.tile(follower.anchor.visible | (not self._is_anchored), (len(frames), 1))
        follower.tracklet.extend(rows, before, visible, last, anchor)
        self._keep_glimpse(follower, frame)
        return Sighting(
            follower.tracklet, frames, rows["points"] if anchor is None else anchor.points[None]
        )

    def _is_due(self, follower: _Follower, rows: Rows) -> bool:
        latest = {name: values[-1] for name, values in rows.items()}
        return self._filter.model.is_due(latest, follower.waited)

    def _needs_anchor(self, follower: _Follower, frame: Frame, rows: Rows) -> bool:
        if (
            follower.waited >= self._spacing
            or not rows["success"][0]
            or follower.has_jumped(frame, rows)
        ):
            return True
        alike = resemblance(rows["patches"][0], follower.at_anchor["patches"][0], follower.noise)
        return follower.waited > 1 and alike.min() < UNLIKE

    def _anchor(
        self, follower: _Follower, frame: Frame, region: Region, rows: Rows
    ) -> Task[Anchor | None]:
        """The face's anchor in this frame, unless it has gone, or has become someone else's."""
        has_jumped, glimpse = follower.has_jumped(frame, rows), follower.glimpse
        is_routine = rows["success"][0] and not has_jumped
        # A routine anchor gets one look, however it was framed, so that no frame takes long.
        looks = [self._maker.look(frame, region, leeway=np.inf if is_routine else 1)]
        if has_jumped and follower.waited > 1 and glimpse:
            looks.append(self._maker.look(Frame(0, 0, glimpse.picture), glimpse.region))
        anchor, *glimpsed = yield from gather(looks)
        before = glimpsed[0] if glimpsed else follower.anchor
        if not anchor or (has_jumped and before and not anchor.follows(before, rows["change"][0])):
            return None
        if has_jumped:
            anchor.note_jump()
        # Of two that have come to follow one face, the one that had less far to go keeps it.
        own = anchor.face.region
        rivals = [each for each in self._followers if each.region.overlaps(own)]
        nearest = min(
            rivals, key=lambda each: abs(each.region.centre - own.centre), default=follower
        )
        return anchor if nearest is follower else None

    def _restart(self, follower: _Follower, anchor: Anchor, state: Any) -> Task[Rows]:
        follower.state, rows = yield from self._filter.start(
            anchor.frame.picture, anchor.points, state
        )
        follower.anchor, follower.at_anchor, follower.waited = anchor, rows, 0
        follower.points = rows["points"][0]
        follower.tracklet.remember(anchor)
        return rows

    def _rescale(self, follower: _Follower, frame: Frame) -> Task[None]:
        """Start afresh in a frame of a new size, which is taken to show the same scene."""
        old, new = (np.array(each.picture.size[::-1]) for each in (follower.anchor.frame, frame))
        before = follower.points
        points = (before - (old - 1) / 2) * new[1] / old[1] + (new - 1) / 2
        face = Face(follower.anchor.region_at(points), points)
        yield from self._restart(follower, Anchor(frame, face, points), None)
        follower.points = before  # the jump counts as a move

    def _keep_glimpse(self, follower: _Follower, frame: Frame) -> None:
        if self._is_anchored:
            follower.glimpse = _glimpse(frame.picture, follower.region)


def _glimpse(picture: Picture, region: Region) -> Look | None:
    """A region's pixels, copied, since a camera may write its next frame over them."""
    reach = abs(region.axis) / 2
    left, top = (max(int(middle - reach), 0) for middle in (region.centre.real, region.centre.imag))
    pixels = picture.pixels[top : top + int(2 * reach), left : left + int(2 * reach)]
    if min(pixels.shape[:2]) < 2:
        return None
    own = pixels.copy() if isinstance(pixels, np.ndarray) else pixels.clone()
    return Look(Picture(own), Region(region.centre - complex(left, top), region.axis))
