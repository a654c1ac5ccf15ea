"""Which files of a folder are frames, and in what order."""

import os
import re
from collections import Counter
from pathlib import Path

from torchtrack.errors import InputError

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
# More numbered series than this in one folder are photographs named by person and pose.
_MOST_SEQUENCES = 3
_NUMBER = re.compile(r"(\d+)")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that ignores letter case and puts 2 before 10."""
    parts = _NUMBER.split(name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def list_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files and the folders in `folder`, in natural order, without hidden ones."""
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not entry.name.startswith((".", "__MACOSX"))]
    entries.sort(key=lambda entry: natural_key(entry.name))
    files: list[Path] = []
    folders: list[Path] = []
    for entry in entries:
        # Unlike the entry's own method, `isdir` does not raise for a link that points to itself.
        is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
        (folders if is_folder else files).append(folder / entry.name)
    return files, folders


def list_images(folder: Path) -> list[Path]:
    return [path for path in list_folder(folder)[0] if is_image(path)]


def list_frames(folder: Path) -> list[Path]:
    """The images that make up a frame folder's clip.

    Where most of them form one numbered series, any image with a name of its own is a stray.
    """
    images = list_images(folder)
    if not images:
        raise InputError(f"{folder}: the folder holds no images")
    patterns = [_NUMBER.sub("#", path.stem.casefold()) for path in images]
    series = {name: count for name, count in Counter(patterns).items() if count > 1}
    in_series = [path for path, name in zip(images, patterns, strict=True) if name in series]
    if len(series) > _MOST_SEQUENCES:
        return images
    seen: dict[tuple[int, ...], Path] = {}
    for path in in_series:
        twin = seen.setdefault(tuple(map(int, _NUMBER.findall(path.stem))), path)
        if twin != path:
            raise InputError(
                f"{folder}: {twin.name} and {path.name} have the same frame number; "
                "give each sequence a folder of its own, or name photographs one by one"
            )
    return in_series if len(series) == 1 and 2 * len(in_series) > len(images) else images
