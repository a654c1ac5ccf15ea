"""A result's status, and the message that says what a user should know about it."""

from collections.abc import Sequence

import numpy as np

from torchtrack.analysis.sources import Source
from torchtrack.tracks import PartTracks, Tracks

# A result that rests on a smaller share of its frames says so.
MOSTLY_TRACKED = 0.5


def judge(
    source: Source, tracks: Tracks | PartTracks, face: int | str, notes: Sequence[str]
) -> tuple[str, str]:
    """The status and message of the tracks that a source asked for. `notes` join the message."""
    info, found = tracks.info, int(tracks.success.sum())
    if not found:
        return "no_face", _join([_why_no_face(source, info.faces, face), info.damage, info.note])
    remarks = [info.damage, info.note, *notes]
    if found < MOSTLY_TRACKED * len(tracks):
        remarks.append(f"the face was tracked in only {found:,} of {len(tracks):,} frames")
    if (shots := count_shots(tracks)) > 1:
        remarks.append(f"{shots:,} shots, which may show different people")
    if info.faces > 1 and source.points is None and face != "all":
        remarks.append(f"{info.faces} faces: followed face {face} (--face all follows each)")
    last = float(tracks.timestamps[-1])
    if source.end_s is not None and source.end_s > last + 2 * frame_time(tracks) + 0.1:
        remarks.append(f"the frames end at {last:.2f} s, before end_s")
    return "truncated" if info.damage else "ok", _join(remarks)


def count_shots(tracks: Tracks | PartTracks) -> int:
    """How many shots show the face."""
    return len(set(tracks.shot.numpy()[tracks.success.numpy()].tolist()))


def frame_time(tracks: Tracks | PartTracks) -> float:
    """The usual seconds from one frame to the next; 0 for a single frame."""
    return float(np.median(np.diff(tracks.timestamps.numpy()))) if len(tracks) > 1 else 0.0


def _why_no_face(source: Source, faces: int, face: int | str) -> str:
    if isinstance(face, int) and 0 < faces <= face:
        return f"--face {face} needs {face + 1} faces, but only {faces} could be found"
    has_window = source.start_s is not None or source.end_s is not None
    return "no face was found" + " between start_s and end_s" * has_window


def _join(remarks: Sequence[str | None]) -> str:
    return "; ".join(filter(None, remarks))
