"""The files that cover a whole run: the summary, the episodes and the report."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from torchtrack.analysis.methods import Method
from torchtrack.analysis.results import CLIP_COLUMNS
from torchtrack.emotion import Episode
from torchtrack.io.inputs import Clip
from torchtrack.io.output import OutputFolder
from torchtrack.io.tables import write_rows
from torchtrack.viz.report import Card, Pictures, write_report

SUMMARY, EPISODES, REPORT = "summary.csv", "episodes.csv", "report.html"
CAVEAT = "The labels describe facial movement, not what a person feels."


class Finished(NamedTuple):
    """A clip, its files by kind, and what the job stored about it."""

    clip: Clip
    files: dict[str, str]
    data: dict[str, Any]


class Outcome(NamedTuple):
    """What the command prints about a clip. `summary` has its cells, bar the manifest's."""

    clip: Clip
    summary: dict[str, Any]


def overview_names(method: Method) -> list[str]:
    return [SUMMARY, EPISODES, REPORT] if method.has_episodes else [SUMMARY, REPORT]


def write_overview(
    folder: OutputFolder,
    method: Method,
    finished: Callable[[], Iterator[Finished]],
    *,
    remark: str,
) -> list[Outcome]:
    """Write the files, the summary last. `finished` reads the clips from disk, one at a time."""
    outcomes = [Outcome(each.clip, each.data["summary"]) for each in finished()]
    if method.has_episodes:
        episodes = (
            {"clip": each.clip.path, "output": PurePath(each.files["CSV"]), **episode}
            for each in finished()
            for episode in each.data.get("episodes", ())
        )
        with folder.write(EPISODES) as path:
            write_rows(path, ["clip", *Episode._fields, "output"], episodes)
    with folder.write(REPORT) as path:
        settings = ", ".join(f"{name} {value}" for name, value in _main_settings(method).items())
        write_report(
            path,
            map(_card, finished()),
            title=f"torchtrack {method.command}" + (f": {remark}" if remark else ""),
            facts=_facts(outcomes),
            notes=[f"Settings: {settings}.", *[CAVEAT] * method.has_episodes],
        )
    ours = [*CLIP_COLUMNS, *method.summary_columns]
    theirs = _manifest_columns(outcomes, ours)
    rows = (
        summary
        | {
            "input": clip.path,
            "output": PurePath(summary["output"]) if "output" in summary else None,
        }
        | {theirs[name]: cell for name, cell in clip.columns.items()}
        for clip, summary in outcomes
    )
    with folder.write(SUMMARY) as path:
        write_rows(path, [*ours, *theirs.values()], rows)
    return outcomes


def _manifest_columns(outcomes: list[Outcome], ours: list[str]) -> dict[str, str]:
    """Each manifest column's name in the summary, which has a prefix if ours is the same."""
    names: dict[str, str] = {}
    for name in dict.fromkeys(name for clip, _ in outcomes for name in clip.columns):
        free = name
        while free.casefold() in ours or free in names.values():
            free = f"manifest_{free}"
        names[name] = free
    return names


def _main_settings(method: Method) -> dict[str, Any]:
    settings = method.settings()
    shown = ("method", "mode", "detector", "num_particles", "seed", "reanchor", "neutral_frame")
    model = f"with SHA-256 {settings['model'][:12]}" if settings["model"] else "pretrained"
    return {name: settings[name] for name in shown if settings.get(name) is not None} | {
        "model": model
    }


def _facts(outcomes: list[Outcome]) -> dict[str, str]:
    facts = {
        "Clips": f"{len(outcomes):,}",
        "Frames": f"{sum(summary.get('frames', 0) for _, summary in outcomes):,}",
    }
    for name in ("status", "emotion"):
        if counts := count_values(outcomes, name):
            facts[name.title()] = counts
    return facts


def count_values(outcomes: list[Outcome], column: str) -> str:
    """Such as `12 ok, 1 no_face`."""
    counts = Counter(filter(None, (summary.get(column) for _, summary in outcomes)))
    return ", ".join(f"{count:,} {value}" for value, count in counts.most_common())


def _card(finished: Finished) -> Card:
    clip, files, data = finished
    summary = data["summary"]
    tracked = summary.get("tracked")
    return Card(
        name=clip.name,
        status=summary["status"],
        message=summary["message"],
        frames=summary.get("frames"),
        emotion=summary.get("emotion") if tracked is None else f"{tracked:.0%} tracked",
        probability=summary.get("probability"),
        label=clip.label if tracked is None else None,
        pictures=Pictures(*data.get("pictures", ())),
        links=files,
    )
