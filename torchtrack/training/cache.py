"""Tracks on disk, found again by the record of what they were made from."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from torchtrack.analysis.records import make_records
from torchtrack.analysis.sources import Source, group_by_recording
from torchtrack.analysis.tracking import covering, excerpts, track_recordings
from torchtrack.config import PointConfig
from torchtrack.errors import InputError
from torchtrack.io.clip import Clip
from torchtrack.io.record import Record, Stored
from torchtrack.tracks import ClipInfo, Tracks

Progress = Callable[[int], object]


def save_tracks(path: Path, tracks: Tracks, record: Record) -> None:
    """Write all that `tracks` holds."""
    arrays = {name: getattr(tracks, name) for name in Tracks.PER_FRAME}
    for name in Tracks.SAMPLED:
        arrays[f"{name}_frames"], arrays[name] = getattr(tracks, name) or (None, None)
    present = {name: values.numpy() for name, values in arrays.items() if values is not None}
    Stored(record, asdict(tracks.info), present).save(path)


def load_tracks(path: Path) -> Tracks:
    """The tracks in a file that `track_clips` named."""
    stored = Stored.load(path)
    if stored is None:
        raise InputError(f"{path}: this cache file was deleted while in use")
    arrays = dict(stored.arrays)
    try:
        for name in arrays.keys() & Tracks.SAMPLED:
            arrays[name] = arrays.pop(f"{name}_frames"), arrays[name]
        return Tracks(**arrays, info=ClipInfo(**stored.data))
    except (KeyError, TypeError, InputError):
        raise InputError(f"{path}: this cache file is damaged; delete it") from None


def track_clips(
    clips: Sequence[Clip], tracker: PointConfig, folder: Path, *, progress: Progress | None = None
) -> list[Path | InputError]:
    """Track the clips that the folder lacks. Gives each clip's file there, or why it has none.

    A file holds the clip's own window of its own face. It is written as its clip finishes, so an
    interrupted run loses only those under way.
    """
    sources = [replace(Source.of(clip), baseline=None) for clip in clips]
    if any(source.wanted_face(tracker.face) == "all" for source in sources):
        raise InputError("a labelled clip shows one person: give a face's number, not 'all'")
    results: list[Path | InputError] = []
    missing: list[tuple[int, Path, Record]] = []
    for index, record in enumerate(make_records(sources, tracker, {})):
        if isinstance(record, InputError):
            results.append(record)
            continue
        results.append(path := folder / f"{record.key}.npz")
        if not path.exists():
            missing.append((index, path, record))
    if not missing:
        return results
    wanted = [sources[index] for index, *_ in missing]
    groups = group_by_recording(wanted)
    recordings = enumerate(wanted[group[0]] for group in groups)
    for key, faces in track_recordings(covering(tracker, wanted), recordings, progress=progress):
        for index, path, record in (missing[place] for place in groups[key]):
            try:
                if isinstance(faces, InputError):
                    raise faces
                [excerpt] = excerpts(faces, sources[index], tracker.face)
                save_tracks(path, excerpt.cut(), record)
            except InputError as error:
                results[index] = error
    return results
