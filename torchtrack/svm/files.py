"""The model file: a NumPy `.npz` archive of arrays and a JSON header, under any name."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.io.archive import DAMAGE, is_archive, load_archive, save_archive
from torchtrack.svm.evaluator import Svm

# Version 2 gave emotion models further SVMs and settings. Files of version 1 just lack them.
VERSION = 2
_HEADER = "torchtrack-model"


@dataclass(frozen=True, eq=False)
class ModelFile:
    """What a model file holds.

    Attributes:
        kind: What the model is for, such as `emotion` or `parts`.
        svms: SVMs by name.
        arrays: Other numbers by name.
        metadata: Anything that JSON can hold.
    """

    kind: str
    svms: dict[str, Svm]
    arrays: dict[str, NDArray] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)


def check_replaceable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that holds anything but a torchtrack model or an empty file."""
    path = Path(path)
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if not (path.is_file() and is_archive(path, _HEADER)):
        raise InputError(f"{path}: exists and is not a torchtrack model; choose another name")


def save_model(path: str | os.PathLike[str], model: ModelFile) -> None:
    """Write the file whole or not at all. Only another model is ever replaced."""
    check_replaceable(path)
    header = {
        "version": VERSION,
        "kind": model.kind,
        "svms": {name: list(svm.tensors()) for name, svm in model.svms.items()},
        "arrays": list(model.arrays),
        "metadata": model.metadata,
    }
    entries: dict[str, Any] = {f"arrays/{name}": values for name, values in model.arrays.items()}
    for name, svm in model.svms.items():
        entries |= {f"svms/{name}/{key}": value.cpu() for key, value in svm.tensors().items()}
    save_archive(path, _HEADER, header, entries, compress=True)


def load_model(path: str | os.PathLike[str], *, kind: str) -> ModelFile:
    """Read a model of that kind, onto the CPU."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file")
    try:
        header, archive = load_archive(path, _HEADER)
        if header["version"] > VERSION:
            raise InputError(
                f"{path}: model format {header['version']} is newer than this torchtrack "
                f"reads ({VERSION}); upgrade torchtrack"
            )
        if header["kind"] != kind:
            raise InputError(f"{path}: expected a model for {kind}; got one for {header['kind']}")
        svms = {
            name: Svm(**{key: torch.from_numpy(archive[f"svms/{name}/{key}"]) for key in keys})
            for name, keys in dict(header["svms"]).items()
        }
        arrays = {name: archive[f"arrays/{name}"] for name in header["arrays"]}
        return ModelFile(kind, svms, arrays, dict(header["metadata"]))
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except DAMAGE as error:
        raise InputError(f"{path}: damaged, or not a torchtrack model") from error
