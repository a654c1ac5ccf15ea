"""The files that cover a whole run: the summary, the episodes and the report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import PurePath
from typing import Any, NamedTuple

from torchtrack.analysis.columns import manifest_columns
from torchtrack.analysis.methods import Method
from torchtrack.analysis.status import MOSTLY_TRACKED
from torchtrack.emotion import Episode
from torchtrack.io.clip import Clip
from torchtrack.io.output import OutputFolder
from torchtrack.io.tables import write_rows
from torchtrack.viz.report import Card, Report

SUMMARY, EPISODES, REPORT = "summary.csv", "episodes.csv", "report.html"
CAVEAT = "The labels describe facial movement, not what a person feels."
_EPISODE_COLUMNS = ("clip", *Episode._fields, "output", "face")
_SHOWN_SETTINGS = ("method", "mode", "detector", "num_particles", "seed", "reanchor", "face")


class SummaryRow(NamedTuple):
    """The gist of a row of the summary. `face` is given only where the clip shows several."""

    clip: Clip
    status: str
    message: str
    face: int | None
    frames: int | None
    tracked: float | None
    emotion: str | None
    probability: float | None


def overview_names(method: Method) -> list[str]:
    return [SUMMARY, EPISODES, REPORT] if method.has_episodes else [SUMMARY, REPORT]


def write_overview(
    folder: OutputFolder,
    method: Method,
    clips: Sequence[Clip],
    faces: Iterable[tuple[Clip, dict[str, Any]]],
    *,
    remark: str,
) -> list[SummaryRow]:
    """Write the files, of which the summary appears last.

    `faces` has what was stored about each face of each clip. It is gone through once, and not kept.
    """
    first, later = method.summary_columns
    typed = dict.fromkeys(name for clip in clips for name in clip.columns)
    in_summary = manifest_columns(typed, [*first, *later])
    in_episodes = manifest_columns(typed, _EPISODE_COLUMNS)
    rows: list[SummaryRow] = []
    episodes: list[tuple[dict[str, Any], list[Any]]] = []

    def summary(report: Report) -> Iterator[dict[str, Any]]:
        for clip, entry in faces:
            rows.append(_gist(clip, entry))
            report.add(_card(rows[-1], entry, method))
            output = PurePath(entry["files"]["CSV"]) if "files" in entry else None
            if entry.get("episodes"):
                about = {"clip": clip.path, "output": output, "face": entry["cells"]["face"]}
                episodes.append((about | _renamed(clip, in_episodes), entry["episodes"]))
            paths = {"input": clip.path, "output": output}
            yield entry["cells"] | paths | _renamed(clip, in_summary)

    with folder.write(SUMMARY) as summary_path, closing(Report(summary_path.parent)) as report:
        write_rows(summary_path, [*first, *in_summary.values(), *later], summary(report))
        if method.has_episodes:
            with folder.write(EPISODES) as path:
                lines = (
                    about | Episode(*each)._asdict() for about, own in episodes for each in own
                )
                write_rows(path, [*_EPISODE_COLUMNS, *in_episodes.values()], lines)
        with folder.write(REPORT) as path:
            report.write(
                path,
                title=f"torchtrack {method.command}" + (f": {remark}" if remark else ""),
                facts=_facts(clips, rows),
                notes=[_describe_settings(method), *[CAVEAT] * method.has_episodes],
            )
    return rows


def count_values(values: Iterable[str | None]) -> str:
    """Such as `12 ok, 1 no_face`."""
    counts = Counter(filter(None, values))
    return ", ".join(f"{count:,} {value}" for value, count in counts.most_common())


def count_poorly_tracked(rows: Iterable[SummaryRow]) -> int:
    """How many rows have a face, but in under half of their frames."""
    return sum(0 < (row.tracked or 0) < MOSTLY_TRACKED for row in rows)


def _renamed(clip: Clip, names: dict[str, str]) -> dict[str, str]:
    return {names[name]: cell for name, cell in clip.columns.items()}


def _gist(clip: Clip, entry: dict[str, Any]) -> SummaryRow:
    cells = entry["cells"]
    return SummaryRow(
        clip,
        face=cells["face"] if entry.get("has_company") else None,
        probability=entry.get("probability"),
        **{name: cells.get(name) for name in ("status", "message", "frames", "tracked", "emotion")},
    )


def _card(row: SummaryRow, entry: dict[str, Any], method: Method) -> Card:
    gist = row._asdict()
    clip = gist.pop("clip")
    return Card(
        name=clip.name,
        **gist,
        label=clip.label if method.has_episodes else None,
        manifest=clip.columns,
        stills=entry.get("stills", ()),
        chart=entry.get("chart"),
        links=entry.get("files", {}),
    )


def _describe_settings(method: Method) -> str:
    config, model = asdict(method.config), method.extras["model"]
    shown = {name: config.get(name) for name in _SHOWN_SETTINGS} | method.extras
    shown["model"] = f"with SHA-256 {model[:12]}" if model else "pretrained"
    pairs = (f"{name} {value}" for name, value in shown.items() if value is not None)
    return f"Settings: {', '.join(pairs)}."


def _facts(clips: Sequence[Clip], rows: list[SummaryRow]) -> dict[str, str]:
    frames = {row.clip.name: row.frames or 0 for row in rows}
    poor = count_poorly_tracked(rows)
    facts = {
        "Clips": f"{len(clips):,}",
        "Faces": f"{len(rows):,}" if len(rows) > len(clips) else "",
        "Frames": f"{sum(frames.values()):,}",
        "Status": count_values(row.status for row in rows),
        "Tracked in under half of the frames": f"{poor:,}" if poor else "",
        "Emotion": count_values(row.emotion for row in rows),
    }
    return {name: value for name, value in facts.items() if value}
