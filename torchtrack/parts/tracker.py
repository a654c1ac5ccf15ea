"""`PartTracker`: the public face of the four part modes."""

from typing import Any

from torchtrack.config import PartConfig, make_config
from torchtrack.face.cascade import CascadeLookout
from torchtrack.face.lookout import Lookout
from torchtrack.parts.classifiers import load_classifiers
from torchtrack.parts.condensation import Condensation
from torchtrack.parts.joint import Joint
from torchtrack.parts.report import read_reports
from torchtrack.streaming import Model, Tracker
from torchtrack.streaming.feed import Tracked
from torchtrack.tracks import PartTracks

# The most particles a part has over all the clips of a batch. On the CPU they must fit the cache.
_PARTICLE_LIMITS = {"cpu": 800, "cuda": 102_400}


class PartTracker(Tracker[PartTracks]):
    """Tracks eyes, brows and lips as boxes. The keywords are the fields of `PartConfig`.

    >>> from torchtrack.synthetic import make_clip
    >>> clip = make_clip("happiness", frames=5)
    >>> [tracks] = PartTracker(mode="best", detector="adaboost").track([clip.frames])
    >>> tuple(tracks.boxes.shape)
    (5, 7, 4)
    """

    def __init__(self, **settings: Any) -> None:
        self.config = make_config(PartConfig, settings)
        super().__init__(self.config)
        fitting = max(_PARTICLE_LIMITS[self.device.type] // self.config.num_particles, 1)
        self._limit = self.config.batch_size or min(self._limit, fitting)

    def _make_model(self) -> Model:
        method = Joint if self.config.mode == "joint" else Condensation
        return method(self.config, load_classifiers(self.config.model), self.device)

    def _make_lookout(self) -> Lookout:
        if self.config.detector == "adaboost":
            return CascadeLookout(self.config.face)
        return super()._make_lookout()

    def _result(self, tracked: Tracked) -> PartTracks:
        return read_reports(tracked, always_apart=self.config.mode == "joint")
