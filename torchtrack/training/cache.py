"""Tracks on disk, found again by the clip's content and the tracker's settings."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cache
from pathlib import Path

from numpy.typing import NDArray

import torchtrack
from torchtrack.config import PointConfig
from torchtrack.errors import InputError
from torchtrack.io.clip import Clip
from torchtrack.io.pointfiles import read_points
from torchtrack.io.record import Record, Stored
from torchtrack.points import PointTracker
from torchtrack.tracks import ClipInfo, Tracks

Progress = Callable[[int], object]

_ARRAYS = ("points", "confidence", "success", "timestamps", "descriptors")
_TRACKING_CODE = ("points", "streaming", "face", "filtering", "ops")


@cache
def _code_digest() -> str:
    """Someone who edits the tracker must not be given the old one's tracks."""
    root = Path(torchtrack.__file__).parent
    files = sorted(path for name in _TRACKING_CODE for path in (root / name).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def load_tracks(path: Path) -> Tracks:
    """The tracks in a file that `track_clips` named."""
    stored = Stored.load(path)
    if stored is None:
        raise InputError(f"{path}: this cache file was deleted while in use")
    try:
        return Tracks(**stored.arrays, info=ClipInfo(**stored.data))
    except (TypeError, InputError):
        raise InputError(f"{path}: this cache file is damaged; delete it") from None


def track_clips(
    clips: Sequence[Clip], tracker: PointConfig, folder: Path, *, progress: Progress | None = None
) -> list[Path | InputError]:
    """Track the clips that the folder lacks. Gives each clip's file there, or why it has none.

    Each file is written as its clip finishes, so an interrupted run loses only those under way.
    """
    settings = tracker.result_settings() | {"code": _code_digest()}

    def identify(clip: Clip) -> tuple[Record, NDArray | None] | InputError:
        try:
            points = read_points(clip.points, clip=clip.path) if clip.points else None
            return Record.of(settings, clip=clip.path, points=points), points
        except InputError as error:
            return error

    with ThreadPoolExecutor() as threads:
        identities = list(threads.map(identify, clips))
    results: list[Path | InputError] = []
    missing = []
    for index, identity in enumerate(identities):
        if isinstance(identity, InputError):
            results.append(identity)
            continue
        results.append(path := folder / f"{identity[0].key}.npz")
        if not path.exists():
            missing.append((index, path, *identity))
    if not missing:
        return results
    folder.mkdir(parents=True, exist_ok=True)
    sources, starts = [clips[each[0]].path for each in missing], [each[3] for each in missing]
    for place, tracks in PointTracker(**asdict(tracker)).stream(sources, starts, progress=progress):
        index, path, record, _ = missing[place]
        if isinstance(tracks, InputError):
            results[index] = tracks
            continue
        arrays = {name: values for name in _ARRAYS if (values := getattr(tracks, name)) is not None}
        Stored(record, asdict(tracks.info), arrays).save(path)
    return results
