"""One colour for each class and each part of the face, in every picture."""

from collections.abc import Iterable
from itertools import cycle

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_KNOWN = {
    "anger": "#d55e00",
    "disgust": "#009e73",
    "fear": "#cc79a7",
    "happiness": "#e69f00",
    "sadness": "#0072b2",
    "surprise": "#56b4e9",
    "neutral": "#8c8c8c",
}
_SPARE = ("#332288", "#882255", "#999933", "#44aa99", "#661100", "#aa4499", "#117733", "#6699cc")
_REGIONS = {
    "brow": (255, 214, 10),
    "upper": (255, 214, 10),
    "eye": (60, 220, 255),
    "lid": (60, 220, 255),
    "nostril": (90, 240, 110),
}
_MOUTH = (255, 80, 140)
CONFIDENCE = "#44546a"


def class_colours(classes: Iterable[str]) -> dict[str, str]:
    spare = cycle(_SPARE)
    return {name: _KNOWN.get(name) or next(spare) for name in classes}


def region_colour(name: str) -> tuple[int, int, int]:
    """The RGB colour of a point or a part."""
    return _REGIONS.get(name.partition("_")[0], _MOUTH)
