"""One self-contained HTML page for a run or an evaluation."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import quote

from torchtrack import __version__
from torchtrack.io.atomic import atomic_path
from torchtrack.viz.colours import series_colours


class Still(NamedTuple):
    """A picture, as a JPEG file in base 64."""

    caption: str
    jpeg: str


@dataclass(frozen=True, kw_only=True)
class Card:
    """One row of the page.

    Attributes:
        face: The person's number, where the clip shows several.
        emotion: What the model says, with its `probability`.
        label: What the data set says.
        tracked: The share of frames with the face.
        manifest: The manifest's cells, by which the rows can be filtered.
        chart: What `Chart.pack` gave.
        links: Files beside the report, as relative paths, by the text of their links.
    """

    name: str
    face: int | None = None
    status: str = "ok"
    message: str = ""
    frames: int | None = None
    emotion: str | None = None
    probability: float | None = None
    label: str | None = None
    tracked: float | None = None
    manifest: Mapping[str, str] = field(default_factory=dict)
    stills: Sequence[Still] = ()
    chart: Mapping[str, Any] | None = None
    links: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_mistaken(self) -> bool:
        return None not in (self.label, self.emotion) and self.label != self.emotion


@dataclass(frozen=True)
class Grid:
    """A small table of numbers. `shaded` darkens each by its share of its row."""

    title: str
    columns: Sequence[str]
    rows: Mapping[str, Sequence[float]]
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
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["link"] = lambda target: f"./{quote(os.fsencode(target))}"
    row = templates.get_template("row.html")
    panels: dict[str, dict[str, None]] = {}
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "replace", "newline": ""}
    with atomic_path(path) as partial, ExitStack() as stack:
        failed, mistaken, rest = groups = [
            stack.enter_context(tempfile.TemporaryFile("w+", dir=partial.parent, **text))
            for _ in range(3)
        ]
        for card in cards:
            group = failed if card.status != "ok" else mistaken if card.is_mistaken else rest
            group.write(row.render(card=card))
            for panel, names in (card.chart["panels"] if card.chart else {}).items():
                panels.setdefault(panel, {}).update(dict.fromkeys(names))
        for group in groups:
            group.seek(0)
        page = templates.get_template("report.html").generate(
            title=title,
            version=__version__,
            facts=facts or {},
            notes=notes,
            tables=tables,
            colours={panel: series_colours(names) for panel, names in panels.items()},
            rows=chain(*groups),
        )
        stack.enter_context(partial.open("w", **text)).writelines(page)
