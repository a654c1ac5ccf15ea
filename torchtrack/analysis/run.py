"""The work of `run` and `parts`: track what a folder lacks, and write each clip as it finishes."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from torchtrack.analysis.methods import Method
from torchtrack.analysis.overview import SummaryRow, overview_names, write_overview
from torchtrack.analysis.records import make_records
from torchtrack.analysis.sources import Source, group_by_recording
from torchtrack.analysis.tracking import as_input_error
from torchtrack.analysis.workers import Tell, clip_bytes, count_workers, spread
from torchtrack.analysis.writing import ClipWriter, Target
from torchtrack.config import FORMATS, check_choice, check_count
from torchtrack.errors import InputError
from torchtrack.io.clip import Clip
from torchtrack.io.manifest import fold_name
from torchtrack.io.output import OutputFolder
from torchtrack.io.record import Record, Stored
from torchtrack.viz.overlay import OverlayWriter
from torchtrack.viz.spool import FaceSpool

# Takes the numbers of frames and of clips that were just done.
Progress = Callable[[int, int], None]


class FolderRun:
    """Clips, a method and an output folder.

    A clip is done once its record is stored, which happens after its files are in place. So a run
    can be stopped at any moment, and the same run carries on from there.

    Attributes:
        reused: How many clips were found already done.
        set_apart: How many clips' files were named after their face, since the plain names hold
            another face's results.
    """

    def __init__(
        self,
        clips: Sequence[Clip],
        method: Method,
        output: str | os.PathLike[str],
        *,
        overlay: bool = False,
        workers: int | None = None,
        format: str = FORMATS[0],
        remark: str = "",
    ) -> None:
        """`remark` goes into the overlays' captions and the report's title."""
        if workers is not None:
            check_count("workers", workers, 1, 1024)
        check_choice("format", format, FORMATS)
        self.clips = clips
        self.method = method
        self.folder = OutputFolder(output, command=method.command)
        self.reused = self.set_apart = 0
        self._workers = workers
        self._sources = list(map(Source.of, clips))
        names = {fold_name(clip.name) for clip in clips}
        self._writer = ClipWriter(self.folder, names, format, overlay, remark)
        self._targets: dict[int, Target] = {}
        self._groups: list[list[int]] = []

    def run(self, progress: Progress | None = None) -> list[SummaryRow]:
        """Finish every clip, then write the summary, the episodes and the report."""
        plain = (
            name
            for clip, source in zip(self.clips, self._sources, strict=True)
            for name in self._writer.files(clip, clip.name, self._face(source)).values()
        )
        with self.folder.reserve([*overview_names(self.method), *plain]):
            failures = self._finish(range(len(self.clips)), progress)
            faces = (
                (clip, entry)
                for row, clip in enumerate(self.clips)
                for entry in self._entries(row, failures.get(row))
            )
            remark = self._writer.remark
            return write_overview(self.folder, self.method, self.clips, faces, remark=remark)

    def run_shard(self, index: int, count: int, progress: Progress | None = None) -> dict[str, str]:
        """Finish one of `count` shares of the clips, and say by name why any of them failed.

        The shards may run at once, on any machines that share the folder. `run` then ends the work.
        """
        check_count("the shard", index, 0, count - 1)
        groups = group_by_recording(self._sources)[index::count]
        failures = self._finish([row for group in groups for row in group], progress)
        return {self.clips[row].name: cause for row, cause in failures.items()}

    def _finish(self, rows: Sequence[int], progress: Progress | None) -> dict[int, str]:
        """Write those of the clips that are not done. Return why any of them failed."""
        failures, missing = self._plan(rows)
        self.reused = len(rows) - len(missing) - len(failures)
        if progress and len(missing) < len(rows):
            progress(0, len(rows) - len(missing))
        groups = group_by_recording([self._sources[row] for row in missing])
        self._groups = [[missing[place] for place in group] for group in groups]
        stale = overview_names(self.method)

        def listen(frames: int, key: int | None = None, failed: Any = None) -> None:
            group = [] if key is None else self._groups[key]
            failures.update(
                dict.fromkeys(group, failed) if isinstance(failed, str) else failed or {}
            )
            while group and stale:  # it no longer describes the files beside it
                self.folder.remove(stale.pop())
            if progress:
                progress(frames, len(group))

        sizes = [clip_bytes(self.clips[group[0]].path) for group in self._groups]
        count = self._workers or count_workers(sizes, self.method.config.device)
        spread(self._work, dict(enumerate(sizes)), count, listen)
        return failures

    def _plan(self, rows: Sequence[int]) -> tuple[dict[int, str], list[int]]:
        """Give each clip its target. Return why any cannot be read, and those still to do."""
        writer, failures, missing = self._writer, {}, []
        extras = {"command": self.method.command, "format": writer.format, "remark": writer.remark}
        sources = [self._sources[row] for row in rows]
        records = make_records(sources, self.method.config, extras | self.method.extras)
        self.set_apart = 0
        for row, source, record in zip(rows, sources, records, strict=True):
            if isinstance(record, InputError):
                failures[row] = str(record)
                continue
            clip, face = self.clips[row], self._face(source)
            stem, stored = clip.name, writer.stored(clip.name)
            if stored and stored.record.settings["face"] != face and self._has_files(stored):
                stem = writer.face_stem(clip.name, face)
                stored = writer.stored(stem)
                self.set_apart += 1
            self._targets[row] = Target(clip, record, stem)
            files = writer.files(clip, stem, face)
            if not self._is_done(stored, record, files.get("overlay")):
                earlier = stored.data["digests"] if stored else ()
                for name in {*files.values(), *(each for each in earlier if each.endswith(".csv"))}:
                    self.folder.check(name)
                missing.append(row)
        return failures, missing

    def _face(self, source: Source) -> int | str:
        return source.wanted_face(self.method.config.face)

    def _has_files(self, stored: Stored) -> bool:
        return any((self.folder.root / name).exists() for name in stored.data["digests"])

    def _is_done(self, stored: Stored | None, record: Record, overlay: str | None) -> bool:
        if stored is None or stored.record != record:
            return False
        digests = stored.data["digests"]
        tables = [entry["files"]["CSV"] for entry in stored.data["faces"]]
        names = [*tables, overlay] if overlay else tables
        return all(name in digests and digests[name] == self.folder.digest(name) for name in names)

    def _work(self, keys: Iterator[int], tell: Tell) -> None:
        spools: dict[int, FaceSpool] = defaultdict(FaceSpool)
        for key, results in self.method.stream(
            self._sources,
            self._groups,
            keys,
            progress=tell,
            peek=lambda key, *seen: spools[key].add(*seen),
        ):
            failures = {
                row: str(each) for row, each in results.items() if isinstance(each, InputError)
            }
            good = {row: each for row, each in results.items() if row not in failures}
            failures.update(self._write(good, spools.pop(key, None)))
            tell(0, key, failures)

    def _write(self, results: dict[int, Any], spool: FaceSpool | None) -> Iterable[tuple[int, str]]:
        """Write the clips of one recording, in order of time. Yield why any of them failed."""
        if not results:
            return
        clip, fps = self.clips[next(iter(results))], self.method.config.fps
        everyone = [each for own in results.values() for each in own]
        stills: dict[Any, Any] = {}
        with closing(OverlayWriter(clip.path, fps=fps)) as overlays:
            for row in sorted(results, key=lambda row: results[row][0].first_frame):
                try:
                    stills = stills or self._writer.stills(clip, fps, everyone, spool)
                    self._writer.write(self._targets[row], results[row], stills, overlays)
                except OSError:  # such as a full disk, which is no fault of this clip's
                    raise
                except Exception as error:
                    yield row, str(as_input_error(error))

    def _entries(self, row: int, failure: str | None) -> list[dict[str, Any]]:
        """What the overview needs about each of a clip's faces."""
        stored = None if failure is not None else self._writer.stored(self._targets[row].stem)
        if stored is not None:
            return stored.data["faces"]
        cause = (failure or "its record was deleted").removeprefix(f"{self.clips[row].path}: ")
        return [{"cells": {"status": "unreadable", "message": cause}}]
