"""From what the user names to a list of clips, each with its own name among the outputs."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from torchtrack.errors import InputError
from torchtrack.io.clip import Clip as Clip
from torchtrack.io.listing import is_image, list_folder
from torchtrack.io.manifest import MANIFEST_SUFFIXES, SPREADSHEET_SUFFIXES, fold_name, read_manifest

OVERLAY_SUFFIX = ".overlay.mp4"
VIDEO_SUFFIXES = frozenset(
    ".3g2 .3gp .asf .avi .divx .dv .f4v .flv .gif .h264 .h265 .hevc .m2t .m2ts .m2v .m4v .mjpeg "  # noqa: SIM905
    ".mjpg .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .nut .ogv .qt .ts .vob .webm .wmv .y4m".split()
)
_NAME_BYTES = 236  # of the usual 255, leaving room for a number and a suffix
_RESERVED = ("summary", "episodes")


def find_clips(inputs: Iterable[str | os.PathLike[str]]) -> list[Clip]:
    """The clips of videos, frame folders, trees and manifests, in order.

    A path that cannot be read is still listed, so that it fails alone when it is opened.
    """
    clips: list[Clip] = []
    roots: list[Path] = []
    seen: set[Path] = set()
    paths = list(map(Path, inputs))
    for path in paths:
        root = _absolute(path)
        if os.path.isdir(path):  # noqa: PTH112 (Path's own raises on some names)
            found = list(map(Clip, walk_clips(path))) or [_lone_image(path)]
        elif path.suffix.lower() in MANIFEST_SUFFIXES | SPREADSHEET_SUFFIXES:
            root = root.parent
            try:
                found = read_manifest(path)
            except InputError as error:
                if len(paths) == 1:
                    raise
                found = [Clip(path, fault=str(error))]
        else:
            found = [Clip(path)]
        found = [clip for clip in found if clip.columns or _absolute(clip.path) not in seen]
        places = [_absolute(clip.path) for clip in found]
        is_inside = all(root in place.parents for place in places)
        roots += [root] if is_inside else [place.parent for place in places]
        seen.update(places)
        clips += found
    if not clips:
        raise InputError("no input was given")
    return name_clips(clips, Path(os.path.commonpath(roots)))


def _lone_image(folder: Path) -> Clip:
    """A folder that a walk found nothing in may still be a clip of one frame."""
    has_image = any(map(is_image, list_folder(folder)[0]))
    return Clip(folder, fault=None if has_image else "the folder holds no videos or frames")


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


def name_clips(clips: Sequence[Clip], root: Path) -> list[Clip]:
    """Name each clip by its path under `root`, so that no two collide even on Windows or macOS."""
    wholes = [_absolute(clip.path).relative_to(_absolute(root)) for clip in clips]
    stems = [
        whole if not whole.name or os.path.isdir(clip.path) else whole.with_suffix("")  # noqa: PTH112
        for clip, whole in zip(clips, wholes, strict=True)
    ]
    uses = Counter(fold_name(stem.as_posix()) for stem in stems) + Counter(_RESERVED)
    taken = set(_RESERVED)
    named = []
    for clip, whole, stem in zip(clips, wholes, stems, strict=True):
        chosen = stem if uses[fold_name(stem.as_posix())] == 1 else whole
        base = (chosen.parent / os.fsdecode(os.fsencode(chosen.name)[:_NAME_BYTES])).as_posix()
        name, copy = base, 1
        while fold_name(name) in taken:
            copy += 1
            name = f"{base}-{copy}"
        taken.add(fold_name(name))
        named.append(replace(clip, name=name))
    return named


def _absolute(path: Path) -> Path:
    """Without `..`, but with links left as the user sees them."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _is_video(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".asf":  # Windows Media, or a text file of points
        try:
            with path.open("rb") as file:
                return file.read(4) == b"\x30\x26\xb2\x75"
        except OSError:
            return False
    return suffix in VIDEO_SUFFIXES and not path.name.endswith(OVERLAY_SUFFIX)
