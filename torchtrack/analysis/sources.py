"""What is asked about a clip, be it a file or an array, and which clips share one decoding."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torchtrack.io.clip import Clip


@dataclass(frozen=True, eq=False)
class Source:
    """A recording, and the part of it to analyse.

    Attributes:
        name: Its path, or its place in the list of arrays.
        frames: A path or an array.
        points: The first frame's points, as a path or an array.
        baseline: A path, an array or `Tracks` that shows the person at rest.
        start_s: With `end_s`, the time to keep.
        face: A face's number or `all`; None for the tracker's own setting.
        manifest: Its row's cells other than the path.
        fault: Why it cannot be read, if that is known already.
    """

    name: str
    frames: Any
    points: Any = None
    baseline: Any = None
    start_s: float | None = None
    end_s: float | None = None
    face: int | str | None = None
    manifest: Mapping[str, str] = field(default_factory=dict)
    fault: str | None = None

    @classmethod
    def of(cls, clip: Clip) -> "Source":
        return cls(
            name=str(clip.path),
            frames=clip.path,
            points=clip.points,
            baseline=clip.baseline,
            start_s=clip.start_s,
            end_s=clip.end_s,
            face=clip.face_index,
            manifest=clip.columns,
            fault=clip.fault,
        )

    def wanted_face(self, default: int | str) -> int | str:
        return default if self.face is None else self.face


def identity(value: Any) -> object:
    """A key that is equal for the same path, however it is spelt, or for the very same array."""
    return os.path.abspath(value) if isinstance(value, str | os.PathLike) else id(value)  # noqa: PTH100


def group_by_recording(sources: Sequence[Source]) -> list[list[int]]:
    """The indices of the sources that can be tracked as one: the same frames and first points."""
    groups: dict[object, list[int]] = {}
    for index, source in enumerate(sources):
        groups.setdefault((identity(source.frames), identity(source.points)), []).append(index)
    return list(groups.values())
