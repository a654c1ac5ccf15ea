"""Writing one recording's results: the CSVs, the overlays, and what the overview will need."""

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from torchtrack.analysis import columns, openface
from torchtrack.analysis.results import ClipResult, Result
from torchtrack.errors import InputError
from torchtrack.io.clip import Clip
from torchtrack.io.inputs import OVERLAY_SUFFIX
from torchtrack.io.manifest import fold_name
from torchtrack.io.output import OutputFolder
from torchtrack.io.record import Record, Stored
from torchtrack.io.tables import write_columns
from torchtrack.viz.overlay import OverlayWriter
from torchtrack.viz.report import Still
from torchtrack.viz.spool import FaceSpool
from torchtrack.viz.stills import KeyFrame, make_stills


class Target(NamedTuple):
    """A clip, what its results are made from, and the name from which its files are named."""

    clip: Clip
    record: Record
    stem: str


@dataclass(frozen=True)
class ClipWriter:
    """Writes clips' files, and last the record that marks each as done.

    Attributes:
        names: The folded names of all the run's clips, which no face's file may take.
        remark: Goes into the overlays' captions.
    """

    folder: OutputFolder
    names: Container[str]
    format: str
    overlay: bool
    remark: str

    def face_stem(self, name: str, face: int | str) -> str:
        """The name of a clip's files for one face, or for `all`."""
        stem = f"{name}.all" if face == "all" else f"{name}.face{face}"
        while fold_name(stem) in self.names:
            stem += "_"
        return stem

    def files(self, clip: Clip, stem: str, wanted: int | str, face: int = 0) -> dict[str, str]:
        """The files that show one face of a clip, by kind."""
        table = self.face_stem(clip.name, face) if wanted == "all" else stem
        return {"CSV": f"{table}.csv"} | (
            {"overlay": stem + OVERLAY_SUFFIX} if self.overlay else {}
        )

    def stored(self, stem: str) -> Stored | None:
        return Stored.load(self.folder.state_path("clips", stem))

    def stills(
        self, clip: Clip, fps: float, results: Sequence[ClipResult], spool: FaceSpool | None
    ) -> dict[ClipResult, list[Still]]:
        """The report's pictures for all the results of one recording."""
        keys: dict[ClipResult, list[KeyFrame]] = {each: each.key_frames() for each in results}
        with suppress(InputError):  # a damaged video's result is worth more than its pictures
            wanted = [key for own in keys.values() for key in own]
            stills = iter(make_stills(clip.path, wanted, spool=spool, fps=fps))
            return {result: [next(stills) for _ in own] for result, own in keys.items()}
        return {result: [] for result in results}

    def write(
        self,
        target: Target,
        results: Sequence[ClipResult],
        stills: dict[ClipResult, list[Still]],
        overlays: OverlayWriter,
    ) -> None:
        """Write the results of one clip, one for each face."""
        clip, record, stem = target
        wanted = record.settings["face"]
        files = [self.files(clip, stem, wanted, each.face or 0) for each in results]
        names = dict.fromkeys(name for own in files for name in own.values())
        if (earlier := self.stored(stem)) and earlier.record.settings["face"] == wanted:
            for name in earlier.data["digests"].keys() - names.keys():
                self.folder.remove(name)
        if self.overlay:  # first, since it decodes and so may fail
            with self.folder.write(files[0]["overlay"]) as path:
                overlays.write(path, results, numbered=wanted == "all", remark=self.remark)
        for result, own in zip(results, files, strict=True):
            with self.folder.write(own["CSV"]) as path:
                if isinstance(result, Result) and self.format == "openface":
                    write_columns(path, openface.openface_columns(result), openface.DECIMALS)
                else:
                    write_columns(path, result.columns(), columns.DECIMALS)
        data = {
            "digests": {name: self.folder.digest(name) for name in names},
            "faces": [
                _overview_entry(result, own, stills[result])
                for result, own in zip(results, files, strict=True)
            ],
        }
        Stored(record, data, {}).save(self.folder.state_path("clips", stem))


def _overview_entry(result: ClipResult, files: dict[str, str], stills: list[Still]) -> Any:
    chances = result.probabilities if isinstance(result, Result) else {}
    cells = result.cells()
    return {
        "files": files,
        "cells": cells,
        "probability": chances.get(cells.get("emotion") or ""),
        "episodes": result.episodes,
        "stills": stills,
        "chart": None if result.face is None else result.chart().pack(),
        "has_company": result.tracks.info.faces > 1,
    }
