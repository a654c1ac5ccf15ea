"""Manifests: CSV files that list clips."""

import os
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path

from torchtrack.errors import InputError
from torchtrack.io.classes import canonical_class
from torchtrack.io.clip import Clip
from torchtrack.io.tables import read_table

MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
SPREADSHEET_SUFFIXES = frozenset({".xlsx", ".xls", ".ods", ".numbers"})
_KNOWN = ("label", "subject", "baseline", "points_file")
# What R, pandas and spreadsheets write in an empty cell.
_MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "-"})


def read_manifest(path: Path) -> list[Clip]:
    """The clips that a manifest lists, without their output names."""
    if path.suffix.lower() in SPREADSHEET_SUFFIXES:
        raise InputError(f'{path}: save this manifest as "CSV UTF-8"')
    table = read_table(path, ["path"])
    if table is None:
        raise InputError(f"{path}: a manifest needs a header row with a column named 'path'")
    names = {key: key if key in _KNOWN else name for key, name in table.names.items()}
    locate = _locator(path.parent)
    clips = []
    for line, cells in table.rows:
        is_comment = next(iter(cells.values())).startswith("# ")
        if is_comment and not (cells["path"] and os.path.lexists(locate(cells["path"]))):
            continue
        if not cells["path"]:
            raise InputError(f"{path}, line {line}: the path is empty")
        known = {key: cells[key] for key in _KNOWN if cells.get(key, "") not in _MISSING}
        label = canonical_class(known["label"]) if "label" in known else None
        columns = {names[key]: cell for key, cell in cells.items() if key != "path"}
        clips.append(
            Clip(
                locate(cells["path"]),
                label=label,
                subject=known.get("subject"),
                baseline=locate(known["baseline"]) if "baseline" in known else None,
                points=locate(known["points_file"]) if "points_file" in known else None,
                columns=columns | ({"label": label} if label else {}),
            )
        )
    if not clips:
        raise InputError(f"{path}: the manifest lists no clips")
    return clips


def fold_name(name: str) -> str:
    """A file name as Windows and macOS compare it: without letter case or the form of accents."""
    return unicodedata.normalize("NFC", name).casefold()


def _locator(folder: Path) -> Callable[[str], Path]:
    """A function that finds a path typed on any system, relative to `folder`."""

    @cache
    def children(parent: Path) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in os.listdir(parent) if os.access(parent, os.R_OK) and parent.is_dir() else []:  # noqa: PTH208
            found.setdefault(fold_name(name), []).append(name)
        return found

    def locate(text: str) -> Path:
        if os.path.lexists(folder / text):
            return folder / text
        typed = Path(os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111
        path = folder
        for part in typed.parts:
            matches = (
                [] if os.path.lexists(path / part) else children(path).get(fold_name(part), [])
            )
            path /= matches[0] if len(matches) == 1 else part
        return path

    return locate
