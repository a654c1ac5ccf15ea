"""Anchors: one face in one frame, as a network saw it or a user marked it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.face.crop import Region
from torchtrack.face.finder import Face, Finder, Points
from torchtrack.face.identity import Signature, likeness, signature
from torchtrack.face.visibility import visible_parts
from torchtrack.landmarks import INDEX, NUM_POINTS, as_complex
from torchtrack.streaming.given import Marking
from torchtrack.streaming.scene import Frame
from torchtrack.tasks import Task, ask

# The seconds between a face's anchors, unless something calls for more.
INTERVAL = 0.4
# The points whose patches show what the filter follows least well: a blink, and parting lips.
WATCHED_POINTS = tuple(
    INDEX[name]
    for name in (
        "lid_upper_left",
        "lid_upper_right",
        "lip_top",
        "lip_bottom",
        "mouth_left",
        "mouth_right",
    )
)
# From those patches to the two parts, eyes and mouth.
_PARTS = np.array([[1 / 2, 1 / 2, 0, 0, 0, 0], [0, 0, 1 / 4, 1 / 4, 1 / 4, 1 / 4]], np.float32).T
# A part is unlike an anchor's below this NCC, as a share of what noise leaves between two frames.
UNLIKE = 0.88
# Noise is taken to leave at least this NCC. What changes a patch more is passing over it.
_NOISIEST = 0.7
# If, after a jump, the mesh's log odds are below these, something has come before the face.
_OBSCURED = 10.0
# The face has jumped where its patches' mean change from the frame before is above this: plus twice
# the usual change, unless the whole picture has changed too.
_JUMP = 0.1
# Two frames in a row show one person if their likeness is at least this, or if a fifth of the
# points' patches changed by less than this.
SAME_PERSON, _UNCHANGED = 0.8, 0.035
# A face so many times less sharp than in the next frame is blurred, and needs less likeness.
_BLURRED, _SAME_IF_BLURRED = 1.4, 0.6
_EYE_DISTANCE = 0.34


@dataclass(eq=False)
class Anchor:
    """A face in a frame.

    Attributes:
        points: The face's points (P, 2), by the user's own marking if they gave any.
        visible: Whether the eyes, and the mouth, can be seen.
        is_exact: Whether the points are the user's, and not to be smoothed.
    """

    frame: Frame
    face: Face
    points: Points
    visible: NDArray[np.bool_] = field(default_factory=lambda: np.ones(2, bool))
    is_exact: bool = False

    @property
    def percent(self) -> float:
        """A hundredth of the outer-eye distance that the face would have from the front."""
        return abs(self.face.region.axis) * _EYE_DISTANCE / 100

    @cached_property
    def signature(self) -> Signature | None:
        """How the face looks; None if it has no mesh."""
        return None if self.face.mesh is None else signature(self.frame.picture, self.face)

    def region_at(self, points: Points) -> Region:
        """The face's region, once its points have moved to `points`."""
        return self.face.region.moved(
            *(as_complex(own[:NUM_POINTS]) for own in (self.points, points))
        )

    def note_jump(self) -> None:
        """Take in that the face's looks have jumped since the frame before."""
        self.visible = self.visible & (self.face.log_odds >= _OBSCURED)

    def follows(self, before: "Anchor", change: NDArray[np.float32]) -> bool:
        """Whether this is the person of the frame before, though the points' patches `change`d."""
        if self.signature is None or before.signature is None:
            return True
        if not (self.visible & before.visible).all() or np.quantile(change, 0.2) < _UNCHANGED:
            return True
        sharpness = sorted(each.sharpness for each in (self.signature, before.signature))
        is_jolted = max(self.frame, before.frame, key=lambda frame: frame.number).is_jolted
        is_blurred = sharpness[1] > _BLURRED * sharpness[0] and not is_jolted
        least = _SAME_IF_BLURRED if is_blurred else SAME_PERSON
        return likeness(self.signature, before.signature) >= least


def resemblance(patches: NDArray[np.float32], other: NDArray[np.float32], noise: Any) -> Any:
    """How like `other` (N, K) the eyes and the mouth (..., 2) of `patches` (..., N, K) look.

    `noise` (P,) is the usual change between two frames.
    """
    # This is their NCC, except that two flat patches are alike.
    differences = patches - other
    alike = 1 - np.einsum("...k,...k->...", differences, differences) / 2
    return (alike / np.maximum(1 - noise[list(WATCHED_POINTS)], _NOISIEST)) @ _PARTS


def is_jump(change: NDArray[np.float32], noise: NDArray[np.float32], is_jolted: Any) -> Any:
    """Which frames' changes (..., P) of the points are too sudden to be taken on trust."""
    allowance = 2 * noise.mean() * np.logical_not(is_jolted)
    return change.mean(-1) > _JUMP + allowance


@dataclass(frozen=True)
class _Visibility:
    """The job that tells which parts of anchors show. All clips on a device share it."""

    device: torch.device
    patience = 2

    def __call__(self, anchors: list[Anchor]) -> NDArray[np.bool_]:
        meshes = np.array([anchor.face.mesh for anchor in anchors])
        pictures = [anchor.frame.picture for anchor in anchors]
        return visible_parts(pictures, meshes, self.device) >= 0.5


@dataclass
class AnchorMaker:
    """Turns the faces that a finder sees in one clip into anchors."""

    finder: Finder
    device: torch.device
    marking: Marking | None = None

    def look(self, frame: Frame, region: Region, *, leeway: float = 1) -> Task[Anchor | None]:
        """The anchor of the face that lies about in `region`."""
        face = yield from self.finder.look(frame.picture, region, leeway=leeway)
        return None if face is None else (yield from self.of(frame, [face]))[0]

    def of(self, frame: Frame, faces: Sequence[Face]) -> Task[list[Anchor]]:
        """The anchors of faces in one frame."""
        anchors = [
            Anchor(frame, face, self.marking.points(face) if self.marking else face.points)
            for face in faces
        ]
        meshed = [anchor for anchor in anchors if anchor.face.mesh is not None]
        verdicts = yield from ask(_Visibility(self.device), meshed)
        for anchor, visible in zip(meshed, verdicts, strict=True):
            anchor.visible = visible
        return anchors
