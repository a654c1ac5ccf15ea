"""The trackers' settings, with their defaults and limits. Importing this does not import torch."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from math import inf
from numbers import Integral, Real
from typing import Any, Self, TypeVar

from torchtrack.errors import InputError

DEFAULT_FPS = 30.0
MAX_PARTICLES = 100_000
MAX_FACES = 100
MAX_FRAME_SIDE = 16_384

METHODS = ("robust", "thesis")
MODES = ("three", "five", "best", "joint")
DETECTORS = ("network", "adaboost")
FORMATS = ("torchtrack", "openface")
RESAMPLERS = ("multinomial", "systematic")
# The default number of particles, by method or mode. Those of the two papers are their own.
PARTICLES = {"robust": 21, "thesis": 96, "joint": 12, "three": 100, "five": 100, "best": 100}
RECIPES, DEFAULT_RECIPE = ("thesis", "geometry", "full", "appearance"), "full"


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not one of the choices."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")


def check_count(name: str, value: object, lowest: int, highest: int) -> None:
    """Refuse anything but a whole number in the range, ends included."""
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise InputError(
            f"{name} must be a whole number from {lowest} to {highest:,}; got {value!r}"
        )


@dataclass(kw_only=True)
class TrackerConfig:
    """What every tracker takes.

    Attributes:
        num_particles: Particles for each point or part. By default, as `PARTICLES` has it.
        seed: Fixes the noise, which otherwise depends only on a clip's own frame numbers.
        resampling: `multinomial` or `systematic`.
        reanchor: Consult the face detector or the landmark network again after the start.
        face: Which face to give, numbered by size times time in view; or `all`, for a list.
        fps: The frame rate of arrays and frame folders.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        batch_size: The most clips to track at once. By default it follows device and frame size.
        compile: On CUDA, fuse the robust point tracker's step with `torch.compile`. That takes
            about a minute at the start. Other trackers and devices ignore it.
    """

    num_particles: int = None  # type: ignore[assignment]
    seed: int = 0
    resampling: str = "multinomial"
    reanchor: bool = True
    face: int | str = 0
    fps: float = DEFAULT_FPS
    device: str = "auto"
    batch_size: int | None = None
    compile: bool = False

    def __post_init__(self) -> None:
        if self.num_particles is None:
            self.num_particles = self._usual_particles()
        check_count("num_particles", self.num_particles, 1, MAX_PARTICLES)
        check_count("seed", self.seed, 0, 2**32 - 1)
        if self.face != "all":
            check_count("face, unless it is 'all',", self.face, 0, 999)
        if not (isinstance(self.fps, Real) and 0 < self.fps < inf):
            raise InputError(f"fps must be a positive number; got {self.fps!r}")
        check_choice("resampling", self.resampling, RESAMPLERS)
        if self.batch_size is not None:
            check_count("batch_size", self.batch_size, 1, 65_536)

    def changed(self, **settings: Any) -> Self:
        """With other settings. A number of particles that was the default follows the method.

        >>> PointConfig().changed(method="thesis").num_particles
        96
        """
        usual = {"num_particles": None} if self.num_particles == self._usual_particles() else {}
        return make_config(type(self), asdict(self) | usual | settings)

    def _usual_particles(self) -> int:
        return PARTICLES["thesis"]

    @property
    def rechecks(self) -> bool:
        """Whether faces are looked for again after their first frame."""
        return self.reanchor

    @property
    def is_anchored(self) -> bool:
        """Whether it tracks from one anchor to the next, and the network decides on success."""
        return self.rechecks

    @property
    def takes_own_points(self) -> bool:
        """Whether any number of points may be given, in place of the 18."""
        return False

    def result_settings(self) -> dict[str, Any]:
        """The settings that decide a result, as opposed to where and how fast it is computed."""
        return {
            name: value
            for name, value in asdict(self).items()
            if name not in ("device", "batch_size", "compile")
        }


@dataclass(kw_only=True)
class PointConfig(TrackerConfig):
    """Settings of `PointTracker`. Those from `blobs` on are ablations of `method="thesis"`.

    Attributes:
        method: `robust`, or `thesis` for Jirajaras (2014), which never re-anchors.
        causal: Use no later frame, and so give what `update` gives.
        appearance: Fill `Tracks.appearance`. By default, whenever the face is re-anchored.
        descriptors: Fill `Tracks.descriptors` with the HOG around each point.
        blobs: Narrow the brows and the mouth corners to their dark blobs.
        bounds: Keep the points inside the geometric bounds.
        orders: Deal every order of the eye corners and brow ends to the particles, not just one.
        proposal: `normal` or `triangular`.
        sampling: `bounded` draws inside the bounds; `reject` draws freely and discards.
    """

    method: str = "robust"
    causal: bool = False
    appearance: bool | None = None
    descriptors: bool = False
    blobs: bool = True
    bounds: bool = True
    orders: bool = True
    proposal: str = "normal"
    sampling: str = "bounded"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("method", self.method, METHODS)
        check_choice("proposal", self.proposal, ("normal", "triangular"))
        check_choice("sampling", self.sampling, ("bounded", "reject"))

    def _usual_particles(self) -> int:
        return PARTICLES.get(self.method, 1)

    @property
    def rechecks(self) -> bool:
        return self.reanchor and self.method == "robust"

    @property
    def takes_own_points(self) -> bool:
        return self.method == "robust"


@dataclass(kw_only=True)
class PartConfig(TrackerConfig):
    """Settings of `PartTracker`.

    Attributes:
        mode: The paper's `three`, `five` or `best`, or `joint`, which goes beyond it.
        detector: What finds the face: the face `network`s or the paper's `adaboost` cascade.
        scoring: How `best` compares its two models: by geometric `mean` or by raw `product`.
        model: A file from `torchtrack train-parts`, in place of the models that ship.
    """

    mode: str = "joint"
    detector: str = "network"
    scoring: str = "mean"
    model: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("mode", self.mode, MODES)
        check_choice("detector", self.detector, DETECTORS)
        check_choice("scoring", self.scoring, ("mean", "product"))

    def _usual_particles(self) -> int:
        return PARTICLES["joint" if self.is_anchored else "best"]

    @property
    def is_anchored(self) -> bool:
        return self.reanchor and self.mode == "joint" and self.detector == "network"


C = TypeVar("C", bound=TrackerConfig)


def make_config(kind: type[C], settings: dict[str, Any]) -> C:
    """A config from keywords, refusing an unknown one by name."""
    known = [field.name for field in fields(kind)]
    for name in settings:
        check_choice("an option", name, known)
    return kind(**settings)
