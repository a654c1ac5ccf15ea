"""One colour for each series and each part of the face, in every picture."""

from collections.abc import Iterable
from itertools import cycle

CONFIDENCE = "#44546a"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
_KNOWN = {
    "anger": "#d55e00",
    "disgust": "#009e73",
    "fear": "#cc79a7",
    "happiness": "#e69f00",
    "sadness": "#0072b2",
    "surprise": "#56b4e9",
    "neutral": "#b4b9c0",
    "confidence": CONFIDENCE,
}
# Paul Tol's muted and vibrant palettes.
_SPARE = (
    *("#332288", "#cc6677", "#44aa99", "#999933", "#882255", "#6699cc", "#117733", "#661100"),
    *("#ee7733", "#aa4499", "#0077bb", "#cc3311", "#33bbee", "#ee3377", "#009988", "#555555"),
)
_REGIONS = {
    "brow": (255, 214, 10),
    "upper": (255, 214, 10),
    "eye": (60, 220, 255),
    "lid": (60, 220, 255),
    "nostril": (90, 240, 110),
}
_MOUTH = (255, 80, 140)


def series_colours(names: Iterable[str]) -> dict[str, str]:
    spare = cycle(_SPARE)
    return {name: _KNOWN.get(name) or next(spare) for name in names}


def region_colour(name: str) -> tuple[int, int, int]:
    """The RGB colour of a point or a part."""
    return _REGIONS.get(name.partition("_")[0], _MOUTH)
