"""What `run` and `parts` print at the end."""

from collections.abc import Sequence
from pathlib import Path

from torchtrack.analysis.overview import (
    REPORT,
    SUMMARY,
    SummaryRow,
    count_poorly_tracked,
    count_values,
)
from torchtrack.cli.text import complain, printable

_SHOWN_ROWS, _SHOWN_FAILURES = 12, 10


def print_rows(rows: list[SummaryRow], folder: Path, notes: Sequence[str] = ()) -> int:
    """Print a short table, and the first failures on standard error. Return the exit code."""
    lines = [("clip", "status", "frames", "result", ""), *map(_line, rows[:_SHOWN_ROWS])]
    cells = [list(map(printable, line)) for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
    if len(rows) > _SHOWN_ROWS:
        poor = count_poorly_tracked(rows)
        counts = [
            count_values(row.status for row in rows),
            count_values(row.emotion for row in rows),
            f"{poor:,} tracked in under half of their frames" if poor else "",
        ]
        print(printable(f"... {len(rows):,} rows in all: {'; '.join(filter(None, counts))}"))
    for note in notes:
        print(note)
    print(printable(f"Wrote {folder / SUMMARY} and {folder / REPORT}"), flush=True)
    causes = dict.fromkeys(f"{row.clip.path}: {row.message}" for row in rows if row.status != "ok")
    for cause in list(causes)[:_SHOWN_FAILURES]:
        complain(cause)
    if len(causes) > _SHOWN_FAILURES:
        complain(f"and {len(causes) - _SHOWN_FAILURES:,} more failures; see {folder / SUMMARY}")
    return 1 if causes else 0


def _line(row: SummaryRow) -> tuple[str, ...]:
    result = "" if row.tracked is None else f"{row.tracked:.0%} tracked"
    if row.emotion:
        result = row.emotion + ("" if row.probability is None else f" {row.probability:.2f}")
    name = row.clip.name + ("" if row.face is None else f", face {row.face}")
    return name, row.status, str(row.frames or ""), result, row.message * (row.status == "ok")
