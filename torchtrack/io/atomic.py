"""Files that appear whole or not at all."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".torchtrack-partial"


@contextmanager
def atomic_path(path: str | os.PathLike[str], *, partial: Path | None = None) -> Iterator[Path]:
    """Give a path to write to, which becomes `path` once the block ends without an error.

    It is `partial`, or a hidden one that does not end in `path`'s suffix, so name the format to
    the writer. Folders are created.
    """
    path = Path(path)
    # Short, so that it fits wherever the final name does, and apart from other processes' files.
    tag = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]
    partial = partial or path.with_name(f".{tag}-{os.getpid()}{PARTIAL_SUFFIX}")
    for folder in {path.parent, partial.parent}:
        folder.mkdir(parents=True, exist_ok=True)
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename not in (None, str(partial), f"file:{partial}"):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_atomic(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write bytes, or text as UTF-8."""
    with atomic_path(path) as partial:
        partial.write_bytes(
            content.encode(errors="replace") if isinstance(content, str) else content
        )
