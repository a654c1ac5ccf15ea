"""The record of what a result was made from, which decides whether it may be used again."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from torchtrack import __version__
from torchtrack.errors import InputError
from torchtrack.io.archive import DAMAGE, load_archive, save_archive
from torchtrack.io.listing import list_frames

RECORD_VERSION = 1
_HEADER = "_header"


def content_digest(source: Any) -> str:
    """The SHA-256 of a file, of a frame folder's frames in order, or of an array's values."""
    if not isinstance(source, str | os.PathLike):
        array = np.ascontiguousarray(source)
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
        digest.update(array.data)
        return digest.hexdigest()
    path = Path(source)
    try:
        if path.is_dir():
            digests = "".join(map(_frame_digest, list_frames(path)))
            return hashlib.sha256(digests.encode()).hexdigest()
        if not path.is_file():
            cause = "not a regular file" if path.exists() else "no such file or folder"
            raise InputError(f"{path}: {cause}")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _frame_digest(path: Path) -> str:
    try:
        return content_digest(path)
    except InputError:
        return "unreadable"  # the reader leaves a gap there, and says so


@dataclass(frozen=True)
class Record:
    """Equal records mean equal results.

    Attributes:
        inputs: The digest of each input's content, by its role.
        settings: Whatever else decides the result, as JSON values.
        software: torchtrack's version.
    """

    inputs: dict[str, str]
    settings: dict[str, Any]
    software: str = __version__

    @classmethod
    def of(cls, settings: Mapping[str, Any], **inputs: Any) -> "Record":
        """Record paths and arrays, such as `clip=` and `points=`, by content. None is left out."""
        digests = {role: content_digest(each) for role, each in inputs.items() if each is not None}
        return cls(digests, json.loads(json.dumps(dict(settings), default=str)))

    @property
    def key(self) -> str:
        """A file name that only equal records share."""
        return hashlib.sha256(json.dumps(vars(self), sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Stored:
    """A result, as JSON values and arrays, with the record of what it was made from."""

    record: Record
    data: dict[str, Any]
    arrays: dict[str, Any]

    def save(self, path: Path) -> None:
        """Write it, whole or not at all, as an `.npz` file with no pickle in it."""
        header = {"version": RECORD_VERSION, "record": vars(self.record), "data": self.data}
        header["arrays"] = list(self.arrays)  # a damaged archive can lose one without an error
        save_archive(path, _HEADER, header, self.arrays)

    @classmethod
    def load(cls, path: Path) -> "Stored | None":
        """What `save` wrote, or None if there is no such file."""
        try:
            header, arrays = load_archive(path, _HEADER)
            if header["version"] <= RECORD_VERSION:
                return cls(
                    Record(**header["record"]),
                    header["data"],
                    {name: arrays[name] for name in header["arrays"]},
                )
        except FileNotFoundError:
            return None
        except DAMAGE:
            raise InputError(f"{path}: this cache file is damaged; delete it") from None
        raise InputError(f"{path}: a newer torchtrack wrote this cache file; upgrade, or delete it")
