"""One self-contained HTML page for a run or an evaluation."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from torchtrack import __version__
from torchtrack.viz.colours import series_colours

_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "replace", "newline": ""}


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


class Report:
    """Gathers cards in temporary files in `folder`, so that any number of them fits in memory."""

    def __init__(self, folder: Path) -> None:
        import jinja2

        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        self._templates.filters["link"] = lambda target: f"./{quote(os.fsencode(target))}"
        self._row = self._templates.get_template("row.html")
        self._panels: dict[str, dict[str, None]] = {}
        self._groups = [tempfile.TemporaryFile("w+", dir=folder, **_TEXT) for _ in range(3)]  # noqa: SIM115

    def add(self, card: Card) -> None:
        failed, mistaken, rest = self._groups
        group = failed if card.status != "ok" else mistaken if card.is_mistaken else rest
        group.write(self._row.render(card=card))
        for panel, names in (card.chart["panels"] if card.chart else {}).items():
            self._panels.setdefault(panel, {}).update(dict.fromkeys(names))

    def write(
        self,
        path: Path,
        *,
        title: str,
        facts: Mapping[str, object] | None = None,
        notes: Sequence[str] = (),
        tables: Sequence[Grid] = (),
    ) -> None:
        """Write the page: failures, then clips that differ from their label, then the rest."""
        for group in self._groups:
            group.seek(0)
        page = self._templates.get_template("report.html").generate(
            title=title,
            version=__version__,
            facts=facts or {},
            notes=notes,
            tables=tables,
            colours={panel: series_colours(names) for panel, names in self._panels.items()},
            rows=(
                block for group in self._groups for block in iter(partial(group.read, 2**16), "")
            ),
        )
        with path.open("w", **_TEXT) as file:
            file.writelines(page)

    def close(self) -> None:
        for group in self._groups:
            group.close()


def write_report(path: Path, cards: Iterable[Card], **heading: Any) -> None:
    """Write a page of these cards. `heading` is as for `Report.write`."""
    with closing(Report(path.parent)) as report:
        for card in cards:
            report.add(card)
        report.write(path, **heading)
