"""Manifests: tables that list clips."""

import os
import re
import unicodedata
from collections.abc import Callable
from functools import cache, reduce
from pathlib import Path
from typing import Any

from torchtrack.errors import InputError
from torchtrack.io.classes import canonical_class
from torchtrack.io.clip import Clip
from torchtrack.io.tables import (
    EMPTY_CELLS,
    WORKBOOK_SUFFIXES,
    Table,
    dataframe_table,
    is_dataframe,
    parse_number,
    read_table,
)

MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".numbers", *WORKBOOK_SUFFIXES})
_WINDOW = ("start_s", "end_s")
_KNOWN = ("label", "subject", "baseline", "points_file", *_WINDOW, "face_index")


def read_manifest(manifest: Any) -> list[Clip]:
    """The clips that a file or a DataFrame lists, without their output names."""
    if is_dataframe(manifest):
        source, unit, folder = "the DataFrame", "row", Path()
        table: Table | None = dataframe_table(manifest)
    else:
        if manifest.suffix.lower() == ".numbers":
            raise InputError(f"{manifest}: export this manifest for Excel, or as CSV")
        source, unit, folder = str(manifest), "line", manifest.parent
        table = read_table(manifest, ["path"])
    if table is None or "path" not in table.names:
        raise InputError(f"{source}: a manifest needs a header row with a column named 'path'")
    names = {key: key if key in _KNOWN else name for key, name in table.names.items()}
    locate = _locator(folder)
    grouping = _grouping_mark(table)
    clips = []
    for line, cells in table.rows:
        is_comment = next(iter(cells.values())).startswith("# ")
        if is_comment and not (cells["path"] and os.path.lexists(locate(cells["path"]))):
            continue
        try:
            clips.append(_read_row(cells, names, locate, grouping))
        except InputError as error:
            raise InputError(f"{source}, {unit} {line}: {error}") from None
    if not clips:
        raise InputError(f"{source}: the manifest lists no clips")
    return clips


def _read_row(
    cells: dict[str, str], names: dict[str, str], locate: Callable[[str], Path], grouping: str
) -> Clip:
    if not cells["path"]:
        raise InputError("the path is empty")
    known = {key: cells[key] for key in _KNOWN if cells.get(key, "") not in EMPTY_CELLS}
    label = canonical_class(known["label"]) if "label" in known else None
    start, end = (_seconds(key, known[key], grouping) if key in known else None for key in _WINDOW)
    if end is not None and end <= (start or 0):
        raise InputError(f"end_s must be after start_s; got {start or 0:g} to {end:g}")
    columns = {names[key]: cell for key, cell in cells.items() if key != "path"}
    return Clip(
        locate(cells["path"]),
        label=label,
        subject=known.get("subject"),
        baseline=locate(known["baseline"]) if "baseline" in known else None,
        points=locate(known["points_file"]) if "points_file" in known else None,
        start_s=start,
        end_s=end,
        face_index=_face(known["face_index"]) if "face_index" in known else None,
        columns=columns | ({"label": label} if label else {}),
    )


def _grouping_mark(table: Table) -> str:
    """The mark that may group thousands here. Semicolons between cells go with decimal commas."""
    has_comma = any("," in cells.get(key, "") for _, cells in table.rows for key in _WINDOW)
    return "." if table.delimiter == ";" and has_comma else ","


def _seconds(key: str, cell: str, grouping: str) -> float:
    if (parts := re.fullmatch(r"([1-9]\d{0,2})([.,])(\d{3})", cell)) and parts[2] == grouping:
        raise InputError(
            f"{key} {cell!r} is ambiguous: write {parts[1]}{parts[3]} or {cell}0 (seconds)"
        )
    if (seconds := parse_number(cell)) is None:
        raise InputError(f"{key} must be a number of seconds, such as 90.5; got {cell[:30]!r}")
    return seconds


def _face(cell: str) -> int | str:
    if cell.lower() == "all":
        return "all"
    number = parse_number(cell)
    if number is None or not number.is_integer() or number < 0:
        raise InputError(f"face_index must be a whole number from 0, or 'all'; got {cell[:30]!r}")
    return int(number)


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

    def step(parent: Path, name: str) -> Path:
        matches = children(parent).get(fold_name(name), [])
        is_other = len(matches) == 1 and not os.path.lexists(parent / name)
        return parent / (matches[0] if is_other else name)

    @cache
    def locate_folder(typed: str) -> Path:
        return reduce(step, Path(typed).parts, folder)

    def locate(text: str) -> Path:
        if os.path.lexists(os.path.join(folder, text)):  # noqa: PTH118 (many times faster)
            return folder / text
        above, name = os.path.split(os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111
        return step(locate_folder(above), name)

    return locate
