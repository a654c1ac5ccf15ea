"""`measure` for a stream of frames, using no later one."""

from collections import deque
from weakref import WeakKeyDictionary

import numpy as np

from torchtrack.measures.blinks import LiveBlinks
from torchtrack.measures.faces import Faces, describe, frame_looks, resting_faces
from torchtrack.measures.heads import fit_frames, has_face, square_points
from torchtrack.measures.movements import Movements, compare
from torchtrack.measures.posing import Heads, anchor_heads
from torchtrack.measures.rotations import Array
from torchtrack.measures.series import NEIGHBOURS, steady_rows
from torchtrack.tracks import NeutralFace, Tracks

_ONLY_FRAME = np.zeros(1, int)


class LiveMeasurer:
    """Measures each frame from the latest anchor and appearance of its shot."""

    def __init__(self) -> None:
        self._neutral: NeutralFace | None = None
        self._resting = resting_faces([], {})
        # A frame on its own has no anchor, so one that is to be the neutral face is kept as seen.
        self._seen: WeakKeyDictionary[Tracks, Faces] = WeakKeyDictionary()
        self._begin(-1)

    def _begin(self, shot: int) -> None:
        self._shot, self._time = shot, -np.inf
        self._guess: Heads | None = None
        self._looks: Array | None = None
        self._poses: deque[tuple[float, ...]] = deque(maxlen=NEIGHBOURS + 1)
        self._blinks = LiveBlinks()

    def update(self, latest: Tracks, neutral: NeutralFace | None) -> Movements:
        """The movements in the one frame of `latest`.

        Args:
            latest: The stream's next frame.
            neutral: Its shot's neutral face, as the same object until that changes; or None.
        """
        if not has_face(latest)[0]:
            return Movements.empty(1)
        shot, time = int(latest.shot), float(latest.timestamps)
        if shot != self._shot or time < self._time:
            self._begin(shot)
        self._time = time

        points = square_points(latest, _ONLY_FRAME)
        if latest.meshes is not None and len(latest.meshes.frames):
            self._guess = anchor_heads(latest.meshes.values.numpy(), points)
        if (scores := frame_looks(latest, _ONLY_FRAME)) is not None:
            self._looks = scores
        fitted = fit_frames(_ONLY_FRAME, points, self._guess)
        if self._guess:
            self._guess = fitted.heads
        faces = self._seen[latest] = describe(latest, fitted, self._looks)
        if neutral is not self._neutral:
            resting = resting_faces([neutral] if neutral else [], self._seen)
            self._neutral, self._resting = neutral, resting.at(_ONLY_FRAME)
        own, eyes = np.array([neutral is not None]), latest.eyes_visible.numpy()
        movements, [opening] = compare(
            faces, self._resting, own, eyes, latest.mouth_visible.numpy()
        )

        self._poses.append((time, *movements.angles[0].tolist()))
        poses = np.array(self._poses)
        movements.angles[:] = steady_rows(poses[:, 1:], poses[:, 0], _ONLY_FRAME + len(poses) - 1)
        if eyes[0]:
            movements.blink[0] = self._blinks.update(opening, time)
        return movements
