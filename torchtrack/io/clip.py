"""A clip on disk, with what the user's files say about it."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Clip:
    """A video, frame folder or image, which need not exist.

    Attributes:
        path: Where it is, as the user reaches it.
        name: Its path among the outputs, with `/` and without a suffix. Unique within a run.
        label: Its class, as `canonical_class` spells it.
        subject: Who it shows.
        baseline: Another recording, which shows the same person's neutral face.
        points: A file with the points of its first frame.
        start_s: With `end_s`, keeps only the frames with start_s <= timestamp < end_s.
        face_index: Which face to give, or `all`, in place of the run's own choice.
        columns: Its manifest row's cells other than the path, by column name.
        fault: Why it cannot be read, if that was plain when it was listed.
    """

    path: Path
    name: str = ""
    label: str | None = None
    subject: str | None = None
    baseline: Path | None = None
    points: Path | None = None
    start_s: float | None = None
    end_s: float | None = None
    face_index: int | str | None = None
    columns: dict[str, str] = field(default_factory=dict, hash=False)
    fault: str | None = None
