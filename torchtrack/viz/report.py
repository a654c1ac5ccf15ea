"""One self-contained HTML page for a run or an evaluation."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from string import Template
from typing import NamedTuple
from urllib.parse import quote

from torchtrack import __version__
from torchtrack.io.atomic import atomic_path
from torchtrack.viz.colours import CONFIDENCE, class_colours
from torchtrack.viz.timeline import Timeline


class Still(NamedTuple):
    """A picture, as a JPEG file in base 64."""

    caption: str
    jpeg: str


class Pictures(NamedTuple):
    """A clip's stills and timeline, drawn by whichever process has its tracks."""

    html: str = ""
    classes: Sequence[str] = ()

    @classmethod
    def of(cls, timeline: Timeline, stills: Sequence[Still]) -> "Pictures":
        figures = "".join(
            f'<figure><img loading="lazy" alt="{escape(caption)}" src="data:image/jpeg;base64,'
            f'{escape(jpeg)}"><figcaption>{escape(caption)}</figcaption></figure>'
            for caption, jpeg in stills
        )
        return cls(f'<div class="pictures">{figures}{timeline.to_svg()}</div>', [*timeline.curves])


@dataclass(frozen=True, kw_only=True)
class Card:
    """One clip's row.

    Attributes:
        emotion: What the model says, with its `probability`.
        label: What the data set says.
        links: Files beside the report, as relative paths, by the text of their links.
    """

    name: str
    status: str = "ok"
    message: str = ""
    frames: int | None = None
    emotion: str | None = None
    probability: float | None = None
    label: str | None = None
    pictures: Pictures = field(default_factory=Pictures)
    links: Mapping[str, str] | None = None

    @property
    def is_mistaken(self) -> bool:
        return None not in (self.label, self.emotion) and self.label != self.emotion


@dataclass(frozen=True)
class Grid:
    """A small table. `shaded` darkens each number by its share of its row."""

    title: str
    columns: Sequence[str]
    rows: Mapping[str, Sequence[object]]
    shaded: bool = False


def write_report(
    path: str | os.PathLike[str],
    cards: Iterable[Card],
    *,
    title: str,
    facts: Mapping[str, object] | None = None,
    notes: Sequence[str] = (),
    tables: Sequence[Grid] = (),
) -> None:
    """Write the page: failures first, then clips that differ from their label, then the rest.

    The cards pass through temporary files, so any number of them fits in memory.
    """
    before, after = (files(__package__) / "report.html").read_text("utf-8").split("$rows\n")
    classes: dict[str, None] = {}
    with (
        atomic_path(path) as partial,
        partial.open("wb") as page,
        tempfile.TemporaryFile(dir=partial.parent) as failed,
        tempfile.TemporaryFile(dir=partial.parent) as mistaken,
        tempfile.TemporaryFile(dir=partial.parent) as rest,
    ):
        for card in cards:
            group = failed if card.status != "ok" else mistaken if card.is_mistaken else rest
            group.write(_row(card).encode(errors="replace"))
            classes |= dict.fromkeys(card.pictures.classes)
        legend = class_colours(classes) | {"tracking confidence": CONFIDENCE}
        head = Template(before).substitute(
            title=escape(title),
            version=__version__,
            facts="".join(
                f"<div><dt>{escape(name)}</dt><dd>{escape(str(value))}</dd></div>"
                for name, value in (facts or {}).items()
            ),
            notes="".join(f'<p class="note">{escape(note)}</p>' for note in notes),
            tables="".join(map(_grid, tables)),
            legend="".join(
                f'<span><i style="background:{colour}"></i>{escape(name)}</span>'
                for name, colour in legend.items()
            ),
        )
        page.write(head.encode(errors="replace"))
        for group in (failed, mistaken, rest):
            group.seek(0)
            shutil.copyfileobj(group, page)
        page.write(after.encode())


def _row(card: Card) -> str:
    links = " ".join(
        f'<a href="./{quote(os.fsencode(target))}">{escape(text)}</a>'
        for text, target in (card.links or {}).items()
    )
    result = f"<b>{escape(card.emotion)}</b>" if card.emotion else ""
    if card.probability is not None:
        result += f" {card.probability:.2f}"
    if card.label is not None:
        style = "bad" if card.is_mistaken else "quiet"
        result += f' <p class="{style}">label: {escape(card.label)}</p>'
    return (
        f'<tr><td><b>{escape(card.name)}</b> <p class="quiet">{escape(card.message)}</p> '
        f'<p>{links}</p></td><td class="{"quiet" if card.status == "ok" else "bad"}">'
        f"{escape(card.status)}</td><td>{'' if card.frames is None else card.frames}</td>"
        f"<td>{result}</td><td>{card.pictures.html}</td></tr>\n"
    )


def _grid(grid: Grid) -> str:
    rows = [f"<tr><th></th>{''.join(f'<th>{escape(name)}</th>' for name in grid.columns)}</tr>"]
    for name, values in grid.rows.items():
        total = sum(value for value in values if isinstance(value, int | float)) or 1
        cells = ""
        for value in values:
            share = value / total if grid.shaded and isinstance(value, int | float) else 0
            text = f"{value:.3g}" if isinstance(value, float) else str(value)
            cells += (
                f'<td style="background:rgba(0,114,178,{0.55 * share:.2f})">{escape(text)}</td>'
            )
        rows.append(f"<tr><th>{escape(name)}</th>{cells}</tr>")
    return f'<table class="grid"><caption>{escape(grid.title)}</caption>{"".join(rows)}</table>'
