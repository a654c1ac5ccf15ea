"""Reading CSV as spreadsheets save it, and writing CSV in which text stays text."""

import csv
import io
import math
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from torchtrack.errors import InputError

_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# Digits in threes, where a different mark or a space shows that theirs is not the decimal one.
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:([.,'])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+|(\s)\d{3}([.,]\d+)?)")
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Table:
    """A CSV file's cells, without the spaces around them.

    Attributes:
        names: Each column's name as typed, by its `column_key`.
        rows: Each row's line number, and its cells by `column_key`.
    """

    names: dict[str, str]
    rows: list[tuple[int, dict[str, str]]]


def column_key(name: str) -> str:
    """A column's name without regard to letter case, or to spaces in place of underscores."""
    return "_".join(name.casefold().replace("-", " ").split())


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f'{path}: not UTF-8 text; save it as UTF-8 ("CSV UTF-8" in Excel)')
    return text


def read_table(path: Path, required: Collection[str]) -> Table | None:
    """The table under the first row that names the `required` columns; None if no row does."""
    text = read_text(path)
    headers = [
        (*found, delimiter)
        for delimiter in _DELIMITERS
        if (found := _find_header(text, delimiter, required))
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
    return Table({key: name for key, name in zip(keys, header, strict=True) if key}, rows)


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
    # A column of whole numbers with a gap in it is held as floats.
    return [
        [str(cell).removesuffix(".0" if isinstance(cell, float) else "").strip() for cell in row]
        for row in frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    ]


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
    text: str, delimiter: str, required: Collection[str]
) -> tuple[int, list[str]] | None:
    try:
        for line, cells in _split(text, delimiter):
            if set(required) <= set(map(column_key, cells)):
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


def format_cell(value: object) -> str:
    """A CSV cell. Text that a spreadsheet would run gets a leading `'`, or `./` for a path."""
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(round(float(value), 6))
    text = value.as_posix() if isinstance(value, PurePath) else str(value)
    if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text):
        text = ("./" if isinstance(value, PurePath) else "'") + text
    if any(special in text for special in ',;"\t\r\n'):
        text = '"' + text.replace('"', '""') + '"'
    return text


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write rows of any values; a missing one is an empty cell. The caller makes it atomic."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write(",".join(map(format_cell, header)) + "\n")
        for row in rows:
            file.write(",".join(format_cell(row.get(name)) for name in header) + "\n")


def write_columns(path: Path, columns: Mapping[str, Any], decimals: Mapping[str, int]) -> None:
    """Write long columns quickly: arrays of numbers, where NaN is empty, and lists of text.

    Floats get 4 decimals unless `decimals` names their column. The caller makes it atomic.
    """
    length = len(next(iter(columns.values())))
    groups = [
        (is_numeric, list(names))
        for is_numeric, names in groupby(
            columns, lambda name: isinstance(columns[name], np.ndarray)
        )
    ]
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write(",".join(map(format_cell, columns)) + "\n")
        for start in range(0, length, _ROWS_AT_ONCE):
            pieces = []
            for is_numeric, names in groups:
                block = [columns[name][start : start + _ROWS_AT_ONCE] for name in names]
                if is_numeric:
                    pieces.append(_format_numbers(block, [decimals.get(name, 4) for name in names]))
                    continue
                for texts in block:
                    cells = {text: format_cell(text) for text in set(texts)}
                    pieces.append([cells[text] for text in texts])
            file.writelines(",".join(row) + "\n" for row in zip(*pieces, strict=True))


def _format_numbers(block: list[Any], decimals: list[int]) -> list[str]:
    row = ",".join(
        f"%.{places if column.dtype.kind == 'f' else 0}f"
        for column, places in zip(block, decimals, strict=True)
    )
    values = np.stack(block, axis=1, dtype=np.float64).ravel().tolist()
    text = "\n".join([row] * len(block[0])) % tuple(values)
    return text.replace("nan", "").split("\n")
