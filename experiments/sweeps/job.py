"""One run of one experiment, and the record that it leaves."""

import json
import platform
import sys
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock
from hydra.core.hydra_config import HydraConfig
from hydra.utils import get_method, get_original_cwd, to_absolute_path
from omegaconf import DictConfig, OmegaConf

from torchtrack import __version__
from torchtrack.config import PointConfig
from torchtrack.errors import InputError, NetworksUnavailableError
from torchtrack.io.atomic import write_atomic
from torchtrack.io.clip import Clip
from torchtrack.io.datasets import Dataset, load_dataset
from torchtrack.io.inputs import find_clips
from torchtrack.io.record import Record

from .devices import claim_gpu, count_gpus
from .schema import Classifier, FileData, Shard, SyntheticData

METRICS_VERSION = 1
# A row's texts say what was measured, and its numbers are the measurements.
Row = dict[str, str | float]
_PACKAGES = ("torch", "numpy", "scikit-learn", "opencv-python-headless", "hydra-core")


@dataclass(frozen=True)
class Job:
    """What an experiment is given.

    Attributes:
        tracker: A `PointConfig` or a `PartConfig`.
        cache: A folder that all runs share.
        output: This run's own folder.
    """

    tracker: Any
    data: SyntheticData | FileData
    classifier: Classifier
    shard: Shard
    cache: Path
    output: Path

    @property
    def point_tracker(self) -> PointConfig:
        if not isinstance(self.tracker, PointConfig):
            raise InputError("this experiment tracks points: use tracker=robust or tracker=thesis")
        return self.tracker

    @property
    def track_cache(self) -> Path:
        return self.cache / "tracks"

    def dataset(self) -> Dataset:
        """All the clips, whatever the shard."""
        if isinstance(self.data, SyntheticData):
            return load_dataset(_synthetic(self.data, self.cache), classes=self.data.classes)
        if self.data.labelled:
            return load_dataset(as_typed(self.data.path), classes=self.data.classes)
        return Dataset("manifest", find_clips(as_typed(self.data.path)), [])

    def clips(self) -> list[Clip]:
        """This shard's clips."""
        return self.dataset().clips[self.shard.index :: self.shard.count]


def as_typed(path: str) -> str:
    """A path that the user gave: unchanged, unless Hydra was told to change the working folder."""
    return path if Path(get_original_cwd()) == Path.cwd() else to_absolute_path(path)


def _synthetic(data: SyntheticData, cache: Path) -> Path:
    """The manifest of the synthetic set. The first job to ask draws it, while the others wait."""
    from torchtrack.synthetic.datasets import write_dataset

    options = {name: value for name, value in asdict(data).items() if name != "classes"}
    folder = cache / f"synthetic-{Record.of(options).key[:12]}"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "manifest.csv").exists():
            size = options.pop("height"), options.pop("width")
            write_dataset(folder, size=size, **options)
    return folder / "manifest.csv"


def _measure(config: DictConfig, output: Path) -> list[Row]:
    hydra = HydraConfig.get()
    if missing := OmegaConf.missing_keys(config):
        raise InputError(f"give a value for {', '.join(sorted(missing))}")
    settings: Any = OmegaConf.to_object(config)
    options = dict(settings.experiment)
    experiment = get_method(f"experiments.{options.pop('run')}")
    with ExitStack() as stack:
        shares_gpus = "joblib" in hydra.launcher._target_ and count_gpus() > 1
        if shares_gpus and settings.tracker.device in ("auto", "cuda"):
            settings.tracker.device = stack.enter_context(claim_gpu(output.parent, count_gpus()))
        cache = Path(to_absolute_path(settings.cache))
        job = Job(
            settings.tracker, settings.data, settings.classifier, settings.shard, cache, output
        )
        return experiment(job, **options)


def run(config: DictConfig) -> None:
    """Run the experiment, and write `config.yaml` and `metrics.json` to Hydra's folder for it."""
    hydra = HydraConfig.get()
    output = Path(hydra.runtime.output_dir)
    write_atomic(output / "config.yaml", OmegaConf.to_yaml(config, resolve=True))
    try:
        rows = _measure(config, output)
    except (InputError, NetworksUnavailableError) as error:
        sys.exit(f"error: {error}")
    record = {
        "version": METRICS_VERSION,
        "overrides": dict(each.lstrip("+~").partition("=")[::2] for each in hydra.overrides.task),
        "seed": config.tracker.seed,
        "versions": {"torchtrack": __version__, "python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
        "rows": rows,
    }
    write_atomic(output / "metrics.json", json.dumps(record, indent=2) + "\n")
    for row in rows:
        cells = (
            f"{key} {cell if isinstance(cell, str) else f'{cell:.4g}'}" for key, cell in row.items()
        )
        print(", ".join(cells))
