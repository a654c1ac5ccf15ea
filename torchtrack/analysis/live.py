"""`LiveAnalyzer`: all that `run` reports, one frame at a time."""

import os
from dataclasses import asdict
from math import isfinite
from numbers import Real
from typing import Any

from torchtrack.analysis.columns import probability_columns
from torchtrack.analysis.methods import PointMethod
from torchtrack.emotion import EmotionClassifier, LiveReader
from torchtrack.errors import InputError
from torchtrack.io.pointfiles import COORDINATE_COLUMNS
from torchtrack.measures import MEASURES
from torchtrack.measures.movements import COLUMNS
from torchtrack.points import PointTracker
from torchtrack.tracks import Tracks

Row = dict[str, Any]

# The columns of `Movements` that a clip's CSV has before `shot`.
_EARLY = len(("intensity", *MEASURES))


class LiveAnalyzer:
    """Tracks, measures and names the emotion in a stream of frames, using no later frame.

    Args:
        model: A classifier or its file, in place of the pretrained one.
        settings: Those of `PointTracker`, such as `fps` and `face`.

    Attributes:
        tracker: The `PointTracker`. Its `latest.points` are the latest frame's, as a tensor.

    >>> from torchtrack.synthetic import make_clip
    >>> live = LiveAnalyzer()
    >>> rows = [live.update(frame) for frame in make_clip("happiness").frames]
    >>> rows[0]["emotion"], rows[-1]["emotion"], rows[-1]["AU12"] > 1
    ('neutral', 'happiness', True)
    """

    def __init__(
        self, *, model: EmotionClassifier | str | os.PathLike[str] | None = None, **settings: Any
    ) -> None:
        if "neutral_frame" in settings:
            raise InputError(
                "a live stream has no neutral_frame: call reset() with the face at rest"
            )
        method = PointMethod(model=model, **settings)
        self._classifier, self.tracker = method.classifier, PointTracker(**asdict(method.config))
        self._probability_columns = probability_columns(self._classifier.classes)
        self.reset()

    def reset(self) -> None:
        """Forget the faces and the time: the next frame begins a new stream."""
        self._readers: dict[int, LiveReader] = {}
        self._frames, self._time = 0, -float("inf")

    def update(self, frame: Any, timestamp: float | None = None) -> Any:
        """The next frame's row; with `face="all"`, a list with one for each person so far.

        Args:
            frame: Grey (H, W), or RGB (H, W, 3) or (3, H, W): an array or a tensor.
            timestamp: When it was taken, in seconds. By default, `1 / fps` after the last one.

        Returns:
            A dict with the columns of a clip's CSV. What cannot be measured is NaN, and `emotion`
            is then None.
        """
        if timestamp is None:
            timestamp = self._time + 1 / self.tracker.config.fps if self._frames else 0.0
        elif not (isinstance(timestamp, Real) and isfinite(timestamp) and timestamp >= self._time):
            raise InputError(
                f"timestamp must be a number of seconds, not before the last one; got {timestamp!r}"
            )
        (self.tracker.update if self._frames else self.tracker.start)(frame)
        self._time, latest = float(timestamp), self.tracker.latest
        faces = latest if isinstance(latest, list) else [latest]
        rows = [self._row(face, tracks) for face, tracks in enumerate(faces)]
        self._frames += 1
        return rows if faces is latest else rows[0]

    def _row(self, face: int, tracks: Tracks) -> Row:
        tracks.timestamps.fill_(self._time)
        if face not in self._readers:
            self._readers[face] = LiveReader(self._classifier)
        verdict = self._readers[face].update(tracks)
        measured = list(zip(COLUMNS, verdict.movements.table[0].tolist(), strict=True))
        return {
            "frame": self._frames,
            "timestamp": self._time,
            "success": int(tracks.success),
            "confidence": float(tracks.confidence),
            **dict(zip(COORDINATE_COLUMNS, tracks.points.flatten().tolist(), strict=True)),
            "emotion": verdict.label,
            **dict(zip(self._probability_columns, verdict.probabilities.tolist(), strict=True)),
            **dict(measured[:_EARLY]),
            "shot": int(tracks.shot),
            "eyes_visible": int(tracks.eyes_visible),
            "mouth_visible": int(tracks.mouth_visible),
            **dict(measured[_EARLY:]),
        }
