"""The one rule for when stored tracks and results may be used again."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from torchtrack.analysis.sources import Source
from torchtrack.config import TrackerConfig
from torchtrack.errors import InputError
from torchtrack.io.listing import list_frames
from torchtrack.io.record import Record, content_digest

_PACKAGE = Path(__file__).parents[1]
# These import the rest, which never imports them, so they cannot change what is stored.
_CALLERS = ("cli", "training")
_THREADS = 4
_ROLES = {"points": "its file of points", "baseline": "its baseline"}


@cache
def package_digest(root: Path = _PACKAGE) -> str:
    """Of the code and the shipped models, either of which can change under one version number."""
    digest = hashlib.sha256()
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(set(folders) - {"__pycache__", *_CALLERS})
        for path in sorted(Path(folder, name) for name in names):
            if path.suffix in (".py", ".npz"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def make_records(
    sources: Sequence[Source], config: TrackerConfig, extras: Mapping[str, Any]
) -> list[Record | InputError]:
    """What each source's result is made from, or why that cannot be read.

    That is the content of its files, its window and face, the tracker's settings, the package and
    any `extras`. A file is read once, however many sources name it.
    """
    settings = config.result_settings() | {"compile": config.compile, "code": package_digest()}
    shared = Record.of(settings | dict(extras)).settings
    named = (path for source in sources for path in _files(source).values())
    paths = list(dict.fromkeys(named))
    digests: dict[Path, str | InputError] = {}
    with ThreadPoolExecutor(_THREADS) as threads:  # a task for each file would cost more than most
        shares = [paths[first::_THREADS] for first in range(_THREADS)]
        for found in threads.map(lambda share: {path: _digest(path) for path in share}, shares):
            digests |= found

    def record(source: Source) -> Record | InputError:
        if source.fault:
            return InputError(source.fault)
        inputs = {}
        for role, path in _files(source).items():
            if isinstance(digest := digests[path], InputError):
                is_missing = role in _ROLES and not os.path.lexists(path)
                return InputError(f"{_ROLES[role]} is missing: {path}") if is_missing else digest
            inputs[role] = digest
        own = {"face": source.wanted_face(config.face), "window": [source.start_s, source.end_s]}
        # A table of points has a row for each clip's name.
        own |= {"name": source.frames.name} if source.points else {}
        return Record(inputs, shared | own)

    return list(map(record, sources))


def _files(source: Source) -> dict[str, Path]:
    files = {"clip": source.frames, "points": source.points, "baseline": source.baseline}
    return {role: path for role, path in files.items() if path is not None}


def _digest(path: Path) -> str | InputError:
    try:
        digest = content_digest(path)
        if not path.is_dir():
            return digest
        names = "/".join(each.name for each in list_frames(path))  # they are part of the result
        return hashlib.sha256(os.fsencode(digest + names)).hexdigest()
    except InputError as error:
        return InputError(str(error))  # without the frames of its traceback
