"""The types and defaults of the experiments' settings."""

from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING, OmegaConf

from torchtrack.config import PartConfig, PointConfig, check_count

from .devices import count_devices


# The library fills in a particle count that is left out. OmegaConf must be told that it may be.
@dataclass(kw_only=True)
class Points(PointConfig):
    num_particles: int | None = None  # type: ignore[assignment]


@dataclass(kw_only=True)
class Parts(PartConfig):
    num_particles: int | None = None  # type: ignore[assignment]


@dataclass
class SyntheticData:
    """A clip of each emotion for each subject. The other fields are those of `make_clip`."""

    subjects: int = 10
    frames: int = 20
    height: int = 240
    width: int = 320
    face_size: float = 0.45
    motion: float = 1.0
    noise: float = 2.0
    classes: list[str] | None = None

    def __post_init__(self) -> None:
        check_count("data.subjects", self.subjects, 1, 100_000)


@dataclass
class FileData:
    """The user's clips. If `labelled`, only those with a label in `classes` are used."""

    path: str = MISSING
    labelled: bool = True
    classes: list[str] | None = None


@dataclass
class Classifier:
    recipe: str = MISSING


@dataclass
class Shard:
    """Every `count`-th clip, from number `index`."""

    index: int = 0
    count: int = 1

    def __post_init__(self) -> None:
        check_count("shard.count", self.count, 1, 100_000)
        check_count("shard.index", self.index, 0, self.count - 1)


@dataclass
class Config:
    """`experiment.run` names a function under experiments/; the other keys are its keywords."""

    experiment: Any = MISSING
    tracker: Any = MISSING
    data: Any = MISSING
    classifier: Classifier = field(default_factory=Classifier)
    shard: Shard = field(default_factory=Shard)
    seed: int = 0
    cache: str = "outputs/cache"


def register() -> None:
    """Make the schemas known to the files in conf/."""
    store = ConfigStore.instance()
    store.store("schema", Config)
    store.store("points_schema", Points, group="tracker")
    store.store("parts_schema", Parts, group="tracker")
    store.store("synthetic_schema", SyntheticData, group="data")
    store.store("files_schema", FileData, group="data")
    OmegaConf.register_new_resolver("devices", count_devices, replace=True)
