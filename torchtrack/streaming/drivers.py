"""What follows a clip's faces, a block of frames at a time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from torchtrack.face.finder import Points
from torchtrack.streaming.anchors import INTERVAL, Anchor, AnchorMaker
from torchtrack.streaming.people import People
from torchtrack.streaming.scene import Frame, Scene
from torchtrack.streaming.segments import Filter
from torchtrack.streaming.tracklet import Tracklet
from torchtrack.tasks import Task


class Sighting(NamedTuple):
    """A face's points (L, P, 2) in some frames in a row, as well as they are known so far."""

    tracklet: Tracklet
    frames: Sequence[Frame]
    points: Points


def anchor_spacing(fps: float) -> int:
    """The frames from one anchor to the next."""
    return min(max(round(INTERVAL * fps), 3), 60)


class Driver(ABC):
    """Follows the faces of one clip. `given` is the user's face in its first frame, if any."""

    def __init__(
        self, scene: Scene, maker: AnchorMaker, filter: Filter, fps: float, given: Anchor | None
    ) -> None:
        self._scene, self._maker, self._filter = scene, maker, filter
        self._spacing, self._given = anchor_spacing(fps), given
        self.given_tracklet: Tracklet | None = None

    @property
    def needs_thumbnails(self) -> bool:
        """Whether the next frames must have been through `Scene.observe`."""
        return True

    @abstractmethod
    def advance(self, frames: Sequence[Frame]) -> Task[list[Sighting]]:
        """Track the next frames."""

    @abstractmethod
    def people(self) -> People:
        """Whose the tracklets so far are."""
