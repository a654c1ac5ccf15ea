"""From what the user names to a list of clips, each with its own name among the outputs."""

# Paths are text here: pathlib is several times slower on a long manifest, and raises on some names.
# ruff: noqa: PTH100, PTH112, PTH118, PTH122

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchtrack.errors import InputError
from torchtrack.io.clip import Clip as Clip
from torchtrack.io.listing import is_image, list_folder, list_frames, list_images
from torchtrack.io.manifest import MANIFEST_SUFFIXES, fold_name, read_manifest
from torchtrack.io.tables import is_dataframe

OVERLAY_SUFFIX = ".overlay.mp4"
VIDEO_SUFFIXES = frozenset(
    ".3g2 .3gp .asf .avi .divx .dv .f4v .flv .gif .h264 .h265 .hevc .m2t .m2ts .m2v .m4v .mjpeg "  # noqa: SIM905
    ".mjpg .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .nut .ogv .qt .ts .vob .webm .wmv .y4m".split()
)
_NAME_BYTES = 236  # of the usual 255, leaving room for a number and a suffix
_RESERVED = ("summary", "episodes")


def find_clips(inputs: Any) -> list[Clip]:
    """The clips of videos, frame folders, trees and manifests, in order.

    `inputs` is a path or a DataFrame, or several. A path that cannot be read is still listed, so
    that it fails alone when it is opened.
    """
    is_lone = isinstance(inputs, str | os.PathLike) or is_dataframe(inputs)
    inputs = [inputs] if is_lone else list(inputs)
    clips: list[Clip] = []
    roots: set[str] = set()
    seen: set[str] = set()
    for each in inputs:
        root, found = _list_input(each, is_lone=len(inputs) == 1)
        found = [clip for clip in found if clip.columns or _absolute(clip.path) not in seen]
        places = [_absolute(clip.path) for clip in found]
        inside = root and os.path.join(root, "")
        is_inside = inside and all(place.startswith(inside) for place in places)
        roots.update([inside] if inside and is_inside else map(os.path.dirname, places))
        seen.update(places)
        clips += found
    if not clips:
        raise InputError("no input was given")
    return name_clips(clips, _common_folder(roots))


def _list_input(given: Any, *, is_lone: bool) -> tuple[str | None, list[Clip]]:
    """The folder from which an input's clips are named, if it has one, and the clips."""
    if is_dataframe(given):
        return _absolute(Path()), read_manifest(given)
    path = Path(given)
    if os.path.isdir(path):
        paths = [each for clip in walk_clips(path) for each in _photographs(clip) or [clip]]
        return _absolute(path), list(map(Clip, paths)) or [_lone_image(path)]
    if path.suffix.lower() not in MANIFEST_SUFFIXES:
        return None, [Clip(path)]
    try:
        return _absolute(path.parent), read_manifest(path)
    except InputError as error:
        if is_lone:
            raise
        return None, [Clip(path, fault=str(error))]


def _photographs(clip: Path) -> list[Path]:
    """The images of a folder, if they differ in size and so cannot be the frames of one clip."""
    try:
        frames = images = list_images(clip)
    except OSError:
        return []
    from torchtrack.io.headers import differ_in_size

    with suppress(InputError):
        frames = list_frames(clip)
    return images if differ_in_size(frames) else []


def _lone_image(folder: Path) -> Clip:
    """A folder that a walk found nothing in may still be a clip of one frame."""
    fault = None if list_images(folder) else "the folder holds no videos or frames"
    return Clip(folder, fault=fault)


def _common_folder(folders: Iterable[str]) -> str | None:
    """The deepest folder that holds all of these; None if they are on several Windows drives."""
    try:
        return os.path.commonpath(list(folders))
    except ValueError:
        return None


def _relative_name(place: str, root: str | None) -> str:
    """An absolute path as seen from `root`. Without one, its drive becomes its first folder."""
    if root is None:
        root = os.path.splitdrive(place)[0]
        place = root + re.sub(r"[\\/:?]+", "_", root).strip("_.") + place[len(root) :]
    return place[len(root) :].replace(os.path.sep, "/").lstrip("/")


def walk_clips(folder: Path, _above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The videos and frame folders in and under `folder`, in natural order."""
    try:
        if (real := folder.resolve()) in _above:
            return
        files, folders = list_folder(folder)
    except OSError:
        yield folder
        return
    videos = [path for path in files if _is_video(path)]
    below = [clip for each in folders for clip in walk_clips(each, (*_above, real))]
    # Beside other clips, pictures are more often their posters or someone's notes than frames.
    posters = {name for path in videos + folders for name in (path.stem, path.name)}
    images = [path for path in files if is_image(path) and path.stem not in posters]
    numbered = sum(any(map(str.isdigit, path.stem)) for path in images)
    if numbered > 1 or (not videos and not below and (numbered or len(images) > 1)):
        yield folder
    yield from videos
    yield from below


def name_clips(clips: Sequence[Clip], root: str | Path | None) -> list[Clip]:
    """Name each clip by its path under `root`, so that no two collide even on Windows or macOS."""
    top = None if root is None else _absolute(root)
    wholes = [_relative_name(_absolute(clip.path), top) for clip in clips]
    stems = [
        whole if os.path.isdir(clip.path) else os.path.splitext(whole)[0]
        for clip, whole in zip(clips, wholes, strict=True)
    ]
    tails = list(map(_row_tail, clips))
    keys = [fold_name(stem + tail) for stem, tail in zip(stems, tails, strict=True)]
    uses = Counter([*keys, *_RESERVED])
    taken = set(_RESERVED)
    copies: Counter[str] = Counter()
    named = []
    for clip, whole, stem, tail, key in zip(clips, wholes, stems, tails, keys, strict=True):
        above, slash, own = (stem if uses[key] == 1 else whole).rpartition("/")
        shortened = os.fsdecode(os.fsencode(own)[: _NAME_BYTES - len(tail)])
        name = base = above + slash + shortened + tail
        while fold_name(name) in taken:
            copies[base] += 1
            name = f"{base}-{copies[base] + 1}"
        taken.add(fold_name(name))
        named.append(replace(clip, name=name))
    return named


def _row_tail(clip: Clip) -> str:
    """What tells a manifest's row from others of the same file, whichever others there are."""
    tail = ""
    if clip.start_s is not None or clip.end_s is not None:
        end = "end" if clip.end_s is None else f"{clip.end_s:.10g}s"
        tail = f".{clip.start_s or 0:.10g}-{end}"
    return tail + (f".face{clip.face_index}" if isinstance(clip.face_index, int) else "")


def _absolute(path: str | Path) -> str:
    """Without `..`, but with links left as the user sees them."""
    return os.path.abspath(path)


def _is_video(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".asf":  # Windows Media, or a text file of points
        try:
            with path.open("rb") as file:
                return file.read(4) == b"\x30\x26\xb2\x75"
        except OSError:
            return False
    return suffix in VIDEO_SUFFIXES and not path.name.endswith(OVERLAY_SUFFIX)
