"""What an image file says about itself, read without decoding its pixels."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from PIL import ExifTags, Image

from torchtrack.errors import InputError
from torchtrack.io.reader import MAX_FRAME_PIXELS, check_size

_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations
# What Pillow's parsers raise for a damaged file.
_DAMAGE = (OSError, ValueError, SyntaxError, TypeError, EOFError, KeyError, IndexError)


class _Header(NamedTuple):
    height: int
    width: int
    has_several: bool


def check_header(path: Path) -> bool:
    """Refuse an image that is too large or holds several frames. False if it is no image."""
    if (header := _read_header(path)) is None:
        return False
    check_size(header.height, header.width, path)
    if header.has_several:
        raise InputError(f"{path}: holds several images; save them as a video or a folder")
    return True


def differ_in_size(paths: Iterable[Path]) -> bool:
    """Whether these images have more than one size when upright. Unreadable ones do not count."""
    sizes = set()
    for path in paths:
        try:
            if header := _read_header(path):
                sizes.add((header.height, header.width))
        except InputError:
            sizes.add((MAX_FRAME_PIXELS, MAX_FRAME_PIXELS))
        if len(sizes) > 1:
            return True
    return False


def _read_header(path: Path) -> _Header | None:
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            return None
        with Image.open(path) as image:
            width, height = image.size[::-1] if _is_sideways(image) else image.size
            return _Header(height, width, _has_several(image))
    except Image.DecompressionBombError:
        raise InputError(f"{path}: a frame may have at most {MAX_FRAME_PIXELS:,} pixels") from None
    except _DAMAGE:
        return None


def _is_sideways(image: Image.Image) -> bool:
    # `getexif` would decode a PNG to look behind its pixels. A TIFF's size is already upright.
    exif = Image.Exif()
    with suppress(*_DAMAGE):
        exif.load(image.info.get("exif", b""))
    return exif.get(ExifTags.Base.Orientation) in _SIDEWAYS


def _has_several(image: Any) -> bool:
    if image.format == "PPM":  # whose frames simply follow one another
        depth = 2 if image.mode == "I" else 1
        _, _, offset, _ = image.tile[0]
        image.fp.seek(0)
        magic = image.fp.read(2)
        image.fp.seek(offset + image.width * image.height * len(image.getbands()) * depth)
        return bool(image.fp.read(3) in (magic + b"\n", magic + b" "))
    # The further pictures in a camera's JPEG are previews, depth maps and gain maps.
    return image.format != "MPO" and getattr(image, "is_animated", False)
