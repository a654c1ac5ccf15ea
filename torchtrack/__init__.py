"""Track facial points and face parts through video, and name the emotion.

Coordinates are (x, y) in pixels of the upright source frame, with (0, 0) at the centre of its
top-left pixel. Left and right are the image's. Frames count from 0.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchtrack.analysis import LiveAnalyzer as LiveAnalyzer
    from torchtrack.analysis import analyze as analyze
    from torchtrack.emotion import EmotionClassifier as EmotionClassifier
    from torchtrack.errors import InputError as InputError
    from torchtrack.landmarks import POINT_NAMES as POINT_NAMES
    from torchtrack.parts import PartTracker as PartTracker
    from torchtrack.points import PointTracker as PointTracker
    from torchtrack.tracks import PartTracks as PartTracks
    from torchtrack.tracks import Tracks as Tracks

__version__ = "0.2.0"

# Imported on first use, so that `torchtrack --help` does not wait for torch.
_HOMES = {
    "analyze": "analysis",
    "EmotionClassifier": "emotion",
    "InputError": "errors",
    "LiveAnalyzer": "analysis",
    "POINT_NAMES": "landmarks",
    "PartTracker": "parts",
    "PartTracks": "tracks",
    "PointTracker": "points",
    "Tracks": "tracks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'torchtrack' has no attribute {name!r}")
    return getattr(import_module(f"torchtrack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
