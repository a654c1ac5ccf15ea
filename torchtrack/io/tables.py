"""Reading tables as spreadsheets save them, and writing CSV in which text stays text."""

import csv
import io
import math
import re
import stat
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, TextIO

import numpy as np

from torchtrack.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# What R, pandas and spreadsheets write in an empty cell.
EMPTY_CELLS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "-"})
# In order of preference: nearly any bytes are valid Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# Digits in threes, where a different mark or a space shows that theirs is not the decimal one.
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:([.,'])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+|(\s)\d{3}([.,]\d+)?)")
# What a spreadsheet may split a cell at, though the csv module sees no need for quotes.
_SEPARATOR = re.compile(r"[;\t\r]")
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Table:
    """A table's cells, without the spaces around them.

    Attributes:
        names: Each column's name as typed, by its `column_key`.
        rows: Each row's line number, and its cells by `column_key`.
        delimiter: What stands between the cells of a CSV file.
    """

    names: dict[str, str]
    rows: list[tuple[int, dict[str, str]]]
    delimiter: str = ""


def column_key(name: str) -> str:
    """A column's name without regard to letter case, or to spaces in place of underscores."""
    return "_".join(name.casefold().replace("-", " ").split())


def read_text(path: Path) -> str:
    """A text file's content, or a workbook's first sheet with tabs between the cells."""
    return next(iter(_read_sheets(path)), "")


def _read_sheets(path: Path) -> list[str]:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path}: not a regular file")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path, content)
    from charset_normalizer import from_bytes

    # Left to rank them by how much they look like prose, it misreads short tables.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=99, preemptive_behaviour=False)
    texts = [
        str(each) for name in _ENCODINGS for each in matches if name in each.could_be_from_charset
    ]
    if not texts or "\0" in texts[0]:
        raise InputError(f'{path}: not text in a known encoding; save it as "CSV UTF-8"')
    return [io.StringIO(texts[0], newline=None).read()]


def _read_workbook(path: Path, content: bytes) -> list[str]:
    import pandas as pd
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise InputError(f"{path}: not a workbook that can be read ({error})") from error
    return [
        pd.DataFrame(_as_text(sheet)).to_csv(
            sep="\t", header=False, index=False, lineterminator="\n"
        )
        for sheet in sheets.values()
        if not sheet.empty
    ]


def read_table(path: Path, required: Collection[str], *, at_least: int = 0) -> Table | None:
    """The table under the first row that names the `required` columns, or `at_least` so many.

    None if no row does.
    """

    def is_header(cells: list[str]) -> bool:
        return len(set(required) & set(map(column_key, cells))) >= (at_least or len(required))

    return next(filter(None, (_parse(path, text, is_header) for text in _read_sheets(path))), None)


def _parse(path: Path, text: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    headers = [
        (*found, delimiter)
        for delimiter in _DELIMITERS
        if (found := _find_header(text, delimiter, is_header))
    ]
    if not headers:
        return None
    start, header, delimiter = max(headers, key=lambda each: len(each[1]))
    if len(header) == 1:  # a lone column has no delimiter, and its cells may hold any
        delimiter = "\0"
    keys = _column_keys(header, f"{path}, line {start}")
    rows = []
    try:
        for line, cells in _split(text, delimiter):
            if line <= start or not any(cells) or cells == header:
                continue
            if any(cells[len(keys) :]):
                raise InputError(
                    f"{path}, line {line}: has more cells than the header's {len(keys)}; "
                    f"put quotes around a cell that holds {delimiter!r}"
                )
            cells += [""] * (len(keys) - len(cells))
            rows.append((line, {key: cell for key, cell in zip(keys, cells, strict=False) if key}))
    except csv.Error as error:
        raise InputError(f"{path}: not valid CSV ({error})") from error
    return Table(
        {key: name for key, name in zip(keys, header, strict=True) if key}, rows, delimiter
    )


def is_dataframe(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def dataframe_table(frame: Any) -> Table:
    """A DataFrame's cells as text. A named index counts as a column, and rows count from 0."""
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    header = [str(name).strip() for name in frame.columns]
    keys = _column_keys(header, "the DataFrame")
    rows = [dict(zip(keys, cells, strict=True)) for cells in _as_text(frame)]
    return Table(
        dict(zip(keys, header, strict=True)),
        [(number, cells) for number, cells in enumerate(rows) if any(cells.values())],
    )


def _as_text(frame: Any) -> list[list[str]]:
    # Whole numbers may be held as floats, and dates as times.
    def text(cell: object) -> str:
        tail = ".0" if isinstance(cell, float) else " 00:00:00" if isinstance(cell, date) else ""
        return str(cell).removesuffix(tail).strip()

    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    return [list(map(text, row)) for row in cells]


def _column_keys(header: Sequence[str], place: str) -> list[str]:
    keys = [column_key(name) for name in header]
    if twice := next((key for key, count in Counter(keys).items() if key and count > 1), None):
        raise InputError(f"{place}: two columns are named {twice!r}")
    return keys


def _split(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    # An unclosed quote would silently take in every row after it, and the final marker with them.
    marker = "\ufffe"
    reader = csv.reader(
        io.StringIO(f"{text}\n{marker}"), delimiter=delimiter, skipinitialspace=True
    )
    line = 1
    for cells in reader:
        if cells == [marker]:
            return
        if cells and cells[-1].endswith(marker):
            raise csv.Error(f"a quote on line {line} is never closed")
        yield line, [cell.strip() for cell in cells]
        line = reader.line_num + 1


def _find_header(
    text: str, delimiter: str, is_header: Callable[[list[str]], bool]
) -> tuple[int, list[str]] | None:
    try:
        for line, cells in _split(text, delimiter):
            if is_header(cells):
                return line, cells
            if line > 100:
                break
    except csv.Error:
        pass  # the wrong delimiter
    return None


def parse_number(cell: str) -> float | None:
    """The finite number in a cell, with a decimal point or comma; None for anything else."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1] or grouped[2], "")
    if not _NUMBER.fullmatch(cell):
        return None
    number = float(cell.replace(",", "."))
    return number if math.isfinite(number) else None


def write_table(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Write rows of any values, the header among them. The caller makes it atomic."""
    with _create(path) as file:
        for row in rows:
            cells = list(map(_format_cell, row))
            _writer(file, cells).writerow(cells)


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write rows of values by column name; a missing one is an empty cell."""
    write_table(path, chain([header], (map(row.get, header) for row in rows)))


def write_columns(path: Path, columns: Mapping[str, Any], decimals: Mapping[str, int]) -> None:
    """Write long columns quickly: arrays of numbers, where NaN is empty, and lists of text.

    Floats get 4 decimals unless `decimals` names their column. The caller makes it atomic.
    """
    numeric = [name for name, column in columns.items() if isinstance(column, np.ndarray)]
    places = [decimals.get(name, 4) if columns[name].dtype.kind == "f" else 0 for name in numeric]
    pattern = ",".join(f"%.{count}f" for count in places)
    texts = [(at, columns[name]) for at, name in enumerate(columns) if name not in numeric]
    cells = {text: _format_cell(text) for _, column in texts for text in set(column)}
    header = _format_names(tuple(columns))
    with _create(path) as file:
        writer = _writer(file, [*header, *cells.values()])
        writer.writerow(header)
        for start in range(0, len(columns[numeric[0]]), _ROWS_AT_ONCE):
            block = [columns[name][start : start + _ROWS_AT_ONCE] for name in numeric]
            for number, values in enumerate(np.array(block, np.float64).T.tolist(), start):
                row = (pattern % tuple(values)).replace("nan", "").split(",")
                for at, column in texts:
                    row.insert(at, cells[column[number]])
                writer.writerow(row)


@lru_cache(8)
def _format_names(names: tuple[str, ...]) -> list[str]:
    """Kept, since a photograph's header is as long as the rest of its table."""
    return list(map(_format_cell, names))


def _create(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def _writer(file: TextIO, texts: list[str]) -> Any:
    quoting: Any = csv.QUOTE_ALL if _SEPARATOR.search("".join(texts)) else csv.QUOTE_MINIMAL
    return csv.writer(file, lineterminator="\n", quoting=quoting)


def _format_cell(value: object) -> str:
    """Text that a spreadsheet would run gets a leading `'`, or `./` if it is a path."""
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(round(float(value), 6))
    text = value.as_posix() if isinstance(value, PurePath) else str(value)
    if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text):
        return ("./" if isinstance(value, PurePath) else "'") + text
    return text
