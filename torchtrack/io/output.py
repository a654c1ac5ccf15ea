"""An output folder in which torchtrack replaces only what it wrote itself."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torchtrack.errors import InputError
from torchtrack.io.atomic import atomic_path, write_atomic
from torchtrack.io.record import content_digest

STATE_FOLDER = ".torchtrack"
_LEDGER_VERSION = 1
_LOCK_SECONDS = 3  # long enough for the workers of a killed run to go


class OutputFolder:
    """Files under `root`, named by relative paths, that appear whole or not at all.

    A hidden ledger keeps the digest of each file, so that a file that someone else made or edited
    is never replaced. Nor does one `command` replace another's files.
    """

    def __init__(self, root: str | os.PathLike[str], *, command: str) -> None:
        self.root = Path(root)
        self.command = command
        self._state = self.root / STATE_FOLDER

    @contextmanager
    def reserve(self, names: Iterable[str]) -> Iterator[None]:
        """Keep other runs out, once sure that all of `names` may be written."""
        from filelock import FileLock, Timeout

        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root}: is a file, but the output must be a folder")
        for name in names:
            self.check(name)
        self._state.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._state / "lock")
        try:
            lock.acquire(timeout=_LOCK_SECONDS)
        except Timeout:
            raise InputError(f"{self.root}: another torchtrack is writing there") from None
        try:
            yield
        finally:
            shutil.rmtree(self._state / "partial", ignore_errors=True)
            lock.release()

    def state_path(self, kind: str, name: str) -> Path:
        """Where the hidden file of `kind` that belongs to `name` is kept."""
        return self._state / kind / hashlib.sha256(os.fsencode(name)).hexdigest()[:32]

    def digest(self, name: str) -> str | None:
        """The digest of the file's content, or None if there is no such file."""
        return content_digest(self.root / name) if (self.root / name).is_file() else None

    def check(self, name: str) -> str | None:
        """Refuse a name that is someone else's. Return the digest of our file there, if any."""
        path = self.root / name
        if not os.path.lexists(path):
            return None
        entry, digest = self._entry(name), self.digest(name)
        if entry is None:
            cause = "torchtrack did not write this, and"
        elif entry["command"] != self.command:
            cause = f"this is a result of `torchtrack {entry['command']}`, and `{self.command}`"
        elif digest not in entry["digests"]:
            cause = "this has changed since torchtrack wrote it, so torchtrack"
        else:
            return digest
        raise InputError(f"{path}: {cause} will not replace it; move it, or choose another -o")

    @contextmanager
    def write(self, name: str) -> Iterator[Path]:
        """Give a hidden path with the same suffix, which becomes the file once the block ends."""
        path = self.root / name
        partial = self.state_path("partial", name).with_suffix(path.suffix)
        with atomic_path(path, partial=partial):
            yield partial
            # Both digests go in first, so that a kill between the two renames disowns nothing.
            digests = [content_digest(partial), *filter(None, [self.check(name)])]
            entry = {"version": _LEDGER_VERSION, "command": self.command, "digests": digests}
            write_atomic(self.state_path("ledger", name), json.dumps(entry))

    def remove(self, name: str) -> None:
        """Delete the file if it is ours and unchanged; leave it otherwise."""
        try:
            if self.check(name):
                (self.root / name).unlink(missing_ok=True)
        except InputError:
            pass

    def _entry(self, name: str) -> dict[str, Any] | None:
        path = self.state_path("ledger", name)
        try:
            entry = json.loads(path.read_bytes())
            if entry["version"] <= _LEDGER_VERSION:
                return {"command": entry["command"], "digests": list(entry["digests"])}
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path}: damaged; delete it, and {self.root / name} too") from None
        raise InputError(f"{self.root}: a newer torchtrack wrote there; choose another -o")
