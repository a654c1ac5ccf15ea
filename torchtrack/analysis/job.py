"""The job behind `run` and `parts`: track what is missing, and write each clip as it finishes."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from torchtrack.analysis.methods import Method, Source
from torchtrack.analysis.overview import Finished, Outcome, overview_names, write_overview
from torchtrack.analysis.results import DECIMALS, ClipResult
from torchtrack.analysis.workers import clip_bytes, count_workers, spread
from torchtrack.config import check_count
from torchtrack.errors import InputError
from torchtrack.io.inputs import OVERLAY_SUFFIX, Clip
from torchtrack.io.output import OutputFolder
from torchtrack.io.record import Record, Stored
from torchtrack.io.tables import write_columns
from torchtrack.viz.report import Pictures
from torchtrack.viz.spool import FaceSpool
from torchtrack.viz.stills import make_stills


class Job:
    """Clips, a method and an output folder.

    A clip is done once its record is stored, which happens after its files are in place. So a job
    can be stopped at any moment, and the same job carries on from there.

    Attributes:
        reused: How many clips `run` found already done.
    """

    def __init__(
        self,
        clips: Sequence[Clip],
        method: Method,
        output: str | os.PathLike[str],
        *,
        overlay: bool = False,
        workers: int | None = None,
        remark: str = "",
    ) -> None:
        """`remark` goes into the overlays' captions and the report's title."""
        if workers is not None:
            check_count("workers", workers, 1, 1024)
        self.clips = clips
        self.method = method
        self.folder = OutputFolder(output, command=method.command)
        self.reused = 0
        self._overlay = overlay
        self._workers = workers
        self._remark = remark
        self._records: dict[int, Record] = {}

    def run(self, progress: Callable[[int, int], None] | None = None) -> list[Outcome]:
        """Finish every clip, then write the overview. `progress` gets new frames and new clips."""
        stale = overview_names(self.method)
        failures: dict[int, str] = {}

        def listen(frames: int, index: int | None = None, failure: str | None = None) -> None:
            if index is not None and failure is not None:
                failures[index] = failure
            while index is not None and stale:  # it no longer describes the files beside it
                self.folder.remove(stale.pop())
            if progress:
                progress(frames, index is not None)

        with self.folder.reserve(self.outputs()):
            with ThreadPoolExecutor(4) as pool:
                for index, record in enumerate(pool.map(self._record, self.clips)):
                    if isinstance(record, InputError):
                        failures[index] = str(record)
                    elif not self._is_done(self.clips[index], record):
                        self._records[index] = record
            self.reused = len(self.clips) - len(self._records) - len(failures)
            if progress and self.reused + len(failures):
                progress(0, self.reused + len(failures))
            sizes = {index: clip_bytes(self.clips[index].path) for index in self._records}
            count = self._workers or count_workers(list(sizes.values()), self.method.config.device)
            spread(self._work, sizes, count, listen)
            return write_overview(
                self.folder, self.method, lambda: self._finished(failures), remark=self._remark
            )

    def outputs(self) -> list[str]:
        """Every file that the job writes, relative to its folder."""
        per_clip = [name for clip in self.clips for name in self._files(clip).values()]
        return [*overview_names(self.method), *per_clip]

    def _files(self, clip: Clip) -> dict[str, str]:
        overlay = {"overlay": clip.name + OVERLAY_SUFFIX} if self._overlay else {}
        return {"CSV": f"{clip.name}.csv"} | overlay

    def _record(self, clip: Clip) -> Record | InputError:
        if clip.fault:
            return InputError(clip.fault)
        settings = {
            "command": self.method.command,
            "remark": self._remark,
            **self.method.settings(),
        }
        try:
            return Record.of(settings, clip=clip.path, points=clip.points, baseline=clip.baseline)
        except InputError as error:
            roles = {"its baseline": clip.baseline, "its file of points": clip.points}
            role = next((name for name, path in roles.items() if path and not path.exists()), None)
            return (
                InputError(f"{role} is missing: {roles[role]}")
                if role and clip.path.exists()
                else error
            )

    def _stored(self, clip: Clip) -> Stored | None:
        return Stored.load(self.folder.state_path("clips", clip.name))

    def _is_done(self, clip: Clip, record: Record) -> bool:
        stored = self._stored(clip)
        if stored is None or stored.record != record:
            return False
        digests = stored.data["digests"]
        names = self._files(clip).values()
        return all(name in digests and digests[name] == self.folder.digest(name) for name in names)

    def _work(self, items: Iterator[int], tell: Callable[..., None]) -> None:
        for item in items:
            self._work_on([item], tell)

    def _work_on(self, share: list[int], tell: Callable[..., None]) -> None:
        sources = [Source.of(self.clips[index]) for index in share]
        spools: dict[int, FaceSpool] = defaultdict(FaceSpool)
        try:
            for place, result in self.method.stream(
                sources, progress=tell, peek=lambda place, *seen: spools[place].add(*seen)
            ):
                spool, failure = spools.pop(place, None), None
                try:
                    if isinstance(result, InputError):
                        raise result
                    self._write(share[place], result, spool)
                except InputError as error:
                    failure = str(error)
                finally:
                    if spool:
                        spool.close()
                tell(0, share[place], failure)
        finally:
            for each in spools.values():
                each.close()

    def _write(self, index: int, result: ClipResult, spool: FaceSpool | None) -> None:
        clip = self.clips[index]
        files = self._files(clip)
        with self.folder.write(files["CSV"]) as path:
            write_columns(path, result.columns(), DECIMALS)
        self.folder.remove(clip.name + OVERLAY_SUFFIX)
        if self._overlay:
            from torchtrack.viz.overlay import write_overlay

            captions = [": ".join(filter(None, [self._remark, each])) for each in result.captions()]
            with self.folder.write(files["overlay"]) as path:
                write_overlay(path, clip.path, result.tracks, captions=captions)
        stills = []
        with suppress(InputError):  # a damaged video's result is worth more than its pictures
            stills = make_stills(clip.path, result.tracks, result.key_frames(), spool=spool)
        data: dict[str, Any] = {
            "digests": {name: self.folder.digest(name) for name in files.values()},
            "summary": {
                "output": files["CSV"],
                "status": result.status,
                "message": result.message,
                "frames": len(result.tracks),
                "face": None if result.status == "no_face" else self.method.config.face,
                **result.summary(),
            },
            "episodes": [episode._asdict() for episode in result.episodes],
            "pictures": Pictures.of(result.timeline(), stills),
        }
        Stored(self._records[index], data, {}).save(self.folder.state_path("clips", clip.name))

    def _finished(self, failures: dict[int, str]) -> Iterator[Finished]:
        for index, clip in enumerate(self.clips):
            stored = None if index in failures else self._stored(clip)
            if stored is None:
                cause = failures[index].removeprefix(f"{clip.path}: ")
                yield Finished(clip, {}, {"summary": {"status": "unreadable", "message": cause}})
            else:
                yield Finished(clip, self._files(clip), stored.data)
