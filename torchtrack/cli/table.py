"""What `run` and `parts` print at the end."""

from pathlib import Path

from torchtrack.analysis.overview import REPORT, SUMMARY, Outcome, count_values
from torchtrack.cli.text import complain, printable

_SHOWN_CLIPS = 12


def print_outcomes(outcomes: list[Outcome], folder: Path, *, reused: int = 0) -> int:
    """Print a short table, and a line on standard error for each failure. Return the exit code."""
    rows = [("clip", "status", "frames", "result", "")]
    for clip, summary in outcomes[:_SHOWN_CLIPS]:
        result = ""
        if summary.get("emotion"):
            result = f"{summary['emotion']} {summary['probability']:.2f}"
        elif "tracked" in summary:
            result = f"{summary['tracked']:.0%} tracked"
        note = summary["message"] if summary["status"] == "ok" else ""
        rows.append((clip.name, summary["status"], summary.get("frames", ""), result, note))
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if len(outcomes) > _SHOWN_CLIPS:
        counts = filter(None, (count_values(outcomes, name) for name in ("status", "emotion")))
        print(printable(f"... {len(outcomes):,} clips in all: {'; '.join(counts)}"))
    if reused:
        print(f"Already done, and kept: {reused:,} of {len(outcomes):,} clips.")
    print(printable(f"Wrote {folder / SUMMARY} and {folder / REPORT}"), flush=True)
    failures = [each for each in outcomes if each.summary["status"] != "ok"]
    for clip, summary in failures:
        complain(f"{clip.path}: {summary['message']}")
    return 1 if failures else 0
