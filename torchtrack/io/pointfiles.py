"""Files of first-frame points: CK+ text, `.pts`, `.asf`, CSV and workbooks."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from torchtrack.errors import InputError
from torchtrack.io.clip import Clip
from torchtrack.io.frames import open_clip
from torchtrack.io.listing import is_image, list_folder, list_frames
from torchtrack.io.manifest import fold_name
from torchtrack.io.tables import (
    EMPTY_CELLS,
    WORKBOOK_SUFFIXES,
    Table,
    column_key,
    parse_number,
    read_table,
    read_text,
)
from torchtrack.landmarks import NUM_POINTS, POINT_NAMES, SCHEMES, from_scheme

POINT_SUFFIXES = (".pts", ".asf", ".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
COORDINATE_COLUMNS = tuple(f"{name}_{axis}" for name in POINT_NAMES for axis in "xy")
_THOUSAND = re.compile(r"[1-9][.,]\d{3}")

Points = NDArray[np.float64]
Row = tuple[int, Sequence[str]]  # a line's number and its cells


def read_points(path: str | os.PathLike[str], *, clip: Path | None = None) -> Points:
    """The 18 points (18, 2) of a file in any known scheme. `clip` is as for `read_landmarks`."""
    landmarks = read_landmarks(path, clip=clip)
    if len(landmarks) == NUM_POINTS:
        return landmarks
    if len(landmarks) not in SCHEMES:
        raise InputError(f"{path}: has {len(landmarks)} points; expected 18 or 68")
    return from_scheme(landmarks, SCHEMES[len(landmarks)]).astype(np.float64)


def read_landmarks(path: str | os.PathLike[str], *, clip: Path | None = None) -> Points:
    """All of a file's landmarks (L, 2), in pixels from 0.

    `clip` is the image or clip that they mark. It gives an `.asf` file its scale (by default, the
    image beside the file does), and picks the row of a table that has an `image` column.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".asf":
        return _read_asf(path, clip)
    if table := read_table(path, COORDINATE_COLUMNS[:1]):
        return _read_wide(path, table, clip)
    if table := read_table(path, ["x", "y"]):
        named = next((key for key in table.names if _names_a_point(table, key)), None)
        keys = ["x", "y"] if named is None else [named, "x", "y"]
        rows: list[Row] = [(line, [cells[key] for key in keys]) for line, cells in table.rows]
    else:
        rows = _split_lines(path)
    # .pts counts pixels from 1.
    return _read_pairs(path, rows) - (suffix == ".pts")


def _numbers(path: Path, line: int, cells: Sequence[str]) -> list[float]:
    numbers = []
    for cell in cells:
        if (number := parse_number(cell)) is None:
            raise InputError(f"{path}, line {line}: expected a coordinate; got {cell[:30]!r}")
        numbers.append(number)
    return numbers


def _coordinates(path: Path, rows: Sequence[Row]) -> Points:
    """The rows' numbers as (L, 2). `1,234` needs another cell to show what its mark means."""
    cells = [(line, cell) for line, row in rows for cell in row]
    doubtful = [(line, cell) for line, cell in cells if _THOUSAND.fullmatch(cell)]
    decimals = [cell for _, cell in cells if not _THOUSAND.fullmatch(cell)]
    for line, cell in doubtful:
        if not any(re.search(rf"[{cell[1]}]\d+(e.*)?$", each) for each in decimals):
            raise InputError(
                f"{path}, line {line}: {cell!r} could be {cell[0]} pixels or {cell[0]} thousand; "
                "save the numbers without a thousands separator"
            )
    return np.reshape([_numbers(path, line, row) for line, row in rows], (-1, 2))


def _names_a_point(table: Table, key: str) -> bool:
    return any(column_key(cells[key]) in POINT_NAMES for _, cells in table.rows)


def _split_lines(path: Path) -> list[Row]:
    """The lines from the first that starts a point, without comments and `.pts`'s braces."""
    rows: list[Row] = []
    for line, text in enumerate(read_text(path).splitlines(), 1):
        text = text.partition("#")[0].strip().strip(",;{}")
        cells = re.findall(r'[^\s;|"]+', text)
        cells = cells[0].split(",") if len(cells) == 1 else [cell.strip(",") for cell in cells]
        cells = [cell for cell in cells if cell]
        if cells and (rows or _is_point(cells)):
            rows.append((line, cells))
    return rows


def _is_point(cells: list[str]) -> bool:
    starts_well = parse_number(cells[0]) is not None or column_key(cells[0]) in POINT_NAMES
    return len(cells) > 1 and starts_well and parse_number(cells[1]) is not None


def _read_pairs(path: Path, rows: list[Row]) -> Points:
    if not rows:
        raise InputError(f"{path}: holds no points; expected an x and a y on each line")
    by_name = {column_key(cells[0]): (line, cells[1:]) for line, cells in rows}
    if by_name.keys() & set(POINT_NAMES):
        if missing := [name for name in POINT_NAMES if name not in by_name]:
            raise InputError(f"{path}: lacks the point {missing[0]}")
        if len(rows) != NUM_POINTS:
            raise InputError(f"{path}: has {len(rows)} named points; expected 18")
        rows = [by_name[name] for name in POINT_NAMES]
    for line, cells in rows:
        if len(cells) != 2:
            raise InputError(f"{path}, line {line}: expected an x and a y; got {len(cells)} values")
    return _coordinates(path, rows)


def _read_wide(path: Path, table: Table, clip: Path | None) -> Points:
    if missing := [key for key in COORDINATE_COLUMNS if key not in table.names]:
        raise InputError(f"{path}: lacks the column {missing[0]}; expected 18 points")
    rows = table.rows
    if "image" in table.names and len(rows) > 1:
        name = fold_name(clip.stem) if clip else None
        rows = [row for row in rows if fold_name(Path(row[1]["image"]).stem) == name]
        if len(rows) != 1:
            raise InputError(f"{path}: expected one row for the image {name!r}; got {len(rows)}")
    elif "frame" in table.names and len(rows) > 1:
        rows = [min(rows, key=lambda row: _numbers(path, row[0], [row[1]["frame"]]))]
    if len(rows) != 1:
        raise InputError(f"{path}: expected one row of points or a 'frame' column; got {len(rows)}")
    return read_row(path, *rows[0])


def read_row(path: Path, line: int, cells: dict[str, str]) -> Points:
    """The 18 points in one row of a table that has their columns."""
    return _coordinates(path, [(line, [cells[key] for key in COORDINATE_COLUMNS])])


def read_marks(path: Path) -> dict[int, Points]:
    """A table's points (18, 2) by frame number, with NaN for those that it does not mark.

    It has some of the columns of `run`. Without `frame`, its rows are the frames from 0.
    """
    table = read_table(path, COORDINATE_COLUMNS, at_least=2)
    if table is None:
        raise InputError(f"{path}: expected the columns <point>_x and <point>_y of some points")
    marks = {}
    for number, (line, cells) in enumerate(table.rows):
        frame = parse_number(cells.get("frame", str(number)))
        if frame is None or frame < 0 or not frame.is_integer() or frame in marks:
            raise InputError(f"{path}, line {line}: expected a new frame number, counted from 0")
        pairs = [(cells.get(f"{name}_x", ""), cells.get(f"{name}_y", "")) for name in POINT_NAMES]
        marked = [at for at, pair in enumerate(pairs) if not EMPTY_CELLS.issuperset(pair)]
        marks[int(frame)] = points = np.full((NUM_POINTS, 2), np.nan)
        points[marked] = np.reshape([_numbers(path, line, pairs[at]) for at in marked], (-1, 2))
    if "frame" not in table.names and marks and table.rows[-1][0] - table.rows[0][0] >= len(marks):
        raise InputError(f"{path}: has blank rows, so it needs a column 'frame'")
    return marks


def _read_asf(path: Path, clip: Path | None) -> Points:
    rows = [(line, cells[2:4]) for line, cells in _split_lines(path) if len(cells) >= 7]
    relative = _read_pairs(path, list(rows))
    if clip is None:
        beside = [each for each in list_folder(path.parent)[0] if each.stem == path.stem]
        clip = next(filter(is_image, beside), None)
    if clip is None:
        raise InputError(f"{path}: its points are fractions of an image that is not beside it")
    with open_clip(clip) as reader:
        return relative * reader.size[::-1]


def first_frame_landmarks(folder: Path, sequence: Path) -> Path | None:
    """The file in `folder` that CK+ would name after the first frame of `sequence`."""
    if not (folder.is_dir() and sequence.is_dir()):
        return None
    path = folder / f"{list_frames(sequence)[0].stem}_landmarks.txt"
    return path if path.is_file() else None


def assign_points(clips: Sequence[Clip], source: str | os.PathLike[str]) -> list[Clip]:
    """Give each clip its file out of `source`: one file, or a folder of files named like them.

    A clip without a file gets the path that one should have, and so fails alone when it is read.
    """
    source = Path(source)
    if not source.exists():
        raise InputError(f"{source}: no such file or folder of points")
    if not source.is_dir():
        if len(clips) > 1:
            raise InputError(
                f"{source}: with {len(clips)} clips, --points must be a folder of files "
                "named like them"
            )
        return [replace(clips[0], points=source)]

    @cache
    def files_in(folder: Path) -> dict[str, Path]:
        files = list_folder(folder)[0] if folder.is_dir() else []
        return {fold_name(path.name): path for path in files}

    stems = Counter(fold_name(clip.path.stem) for clip in clips)

    def find(clip: Clip) -> Path:
        mirrored = source / clip.name
        folders = [mirrored.parent]
        names = [mirrored.name, clip.path.name]
        if stems[fold_name(clip.path.stem)] == 1:
            folders.append(source)
            names.append(clip.path.stem)
        for folder in folders:
            for name in (f"{name}{tail}" for name in names for tail in ("", "_landmarks")):
                for suffix in POINT_SUFFIXES:
                    if path := files_in(folder).get(fold_name(name + suffix)):
                        return path
        return first_frame_landmarks(mirrored, clip.path) or Path(f"{mirrored}.pts")

    return [replace(clip, points=find(clip)) for clip in clips]
