"""The names of the tables' columns."""

from collections.abc import Iterable, Sequence

from torchtrack.analysis.tracking import TIME_DECIMALS
from torchtrack.io.pointfiles import COORDINATE_COLUMNS
from torchtrack.measures import ACTION_UNITS, ANGLES, MEASURES
from torchtrack.tracks import PART_NAMES

BOX_COLUMNS = tuple(f"{part}_{axis}" for part in PART_NAMES for axis in "xywh")
FLAG_COLUMNS = ("eyes_visible", "mouth_visible", "blink")
DECIMALS = {
    "timestamp": TIME_DECIMALS,
    **dict.fromkeys((*COORDINATE_COLUMNS, *BOX_COLUMNS, *MEASURES, *ANGLES, *ACTION_UNITS), 3),
    **dict.fromkeys(FLAG_COLUMNS, 0),
}

CLIP_COLUMNS = ("input", "output", "status", "message", "frames", "face")
KEY_COLUMNS = ("neutral_frame", "peak_frame", "emotion")
PLACE_COLUMNS = ("face_x", "face_y")
COUNT_COLUMNS = ("duration", "tracked", "shots", "blinks")
SUMMARISED = ("intensity", *MEASURES, *ACTION_UNITS, *ANGLES)
STATISTIC_COLUMNS = tuple(f"{name}_{kind}" for name in SUMMARISED for kind in ("mean", "sd", "max"))

_FIXED = {
    *(*DECIMALS, "frame", "success", "confidence", "intensity", "file", "shot", "asymmetry"),
    *(*CLIP_COLUMNS, *KEY_COLUMNS, *PLACE_COLUMNS, *COUNT_COLUMNS, *STATISTIC_COLUMNS),
}


def probability_columns(classes: Sequence[str]) -> list[str]:
    """The classes' own names, or `p_<class>` if a class is named like another column."""
    return [f"p_{name}" for name in classes] if _FIXED & set(classes) else list(classes)


def share_columns(classes: Sequence[str]) -> list[str]:
    return [f"share_{name}" for name in classes]


def manifest_columns(names: Iterable[str], ours: Iterable[str]) -> dict[str, str]:
    """Each manifest column's name in a table, which has a prefix if one of `ours` is the same.

    >>> manifest_columns(["Emotion", "age"], ["emotion"])
    {'Emotion': 'manifest_Emotion', 'age': 'age'}
    """
    taken = {name.casefold() for name in ours}
    renamed: dict[str, str] = {}
    for name in dict.fromkeys(names):
        free = name
        while free.casefold() in taken or free in renamed.values():
            free = f"manifest_{free}"
        renamed[name] = free
    return renamed
