"""The container of models and stored results: an `.npz` file of arrays and a JSON header."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from torchtrack.errors import InputError
from torchtrack.io.atomic import atomic_path

# What reading a damaged archive raises, and taking apart a header that is not as it should be.
DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    RuntimeError,
    OSError,
    MemoryError,
    zipfile.BadZipFile,
    zlib.error,
)
# An archive may unpack to this many bytes, plus this many times its size.
_SPARE_BYTES, _MOST_GROWTH = 64 * 2**20, 20


def save_archive(
    path: str | os.PathLike[str],
    kind: str,
    header: Mapping[str, Any],
    arrays: Mapping[str, Any],
    *,
    compress: bool = False,
) -> None:
    """Write the file whole or not at all, with the header under the name `kind`."""
    entries: dict[str, Any] = {kind: np.array(json.dumps(header).encode()), **arrays}
    with atomic_path(path) as partial, partial.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **entries)


def load_archive(path: str | os.PathLike[str], kind: str) -> tuple[Any, dict[str, Any]]:
    """The header and the arrays, with no pickle among them. Raises one of `DAMAGE`."""
    with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        members = archive.zip.infolist()  # type: ignore[union-attr]
        unpacked, packed = sum(each.file_size for each in members), Path(path).stat().st_size
        if any(each.compress_type > zipfile.ZIP_DEFLATED for each in members):
            raise ValueError("only deflate keeps to the declared size while it unpacks")
        if unpacked > _SPARE_BYTES + _MOST_GROWTH * packed:
            raise InputError(
                f"{path}: not a file of torchtrack's: its {packed:,} bytes unpack to {unpacked:,}"
            )
        text = np.asarray(archive[kind])
        header = json.loads(text.item() if text.dtype.kind == "U" else text.tobytes())
        return header, {name: archive[name] for name in archive if name != kind}


def is_archive(path: Path, kind: str) -> bool:
    """Whether the file has a header of that kind."""
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{kind}.npy" in archive.namelist()
    except DAMAGE:
        return False
