"""Synthetic expression clips."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.config import MAX_FRAME_SIDE, check_choice, check_count
from torchtrack.errors import InputError
from torchtrack.landmarks import eye_distance
from torchtrack.synthetic import faces
from torchtrack.synthetic.faces import Array
from torchtrack.synthetic.portrait import POINTS, keep_apart, load_portrait, warp_portrait

# The expression's strength at shares of the clip's length.
COURSES = {
    "peak": ((0.1, 1.0), (0, 1)),
    "return": ((0.1, 0.4, 0.6, 0.9), (0, 1, 1, 0)),
    "relax": ((0.25, 0.65), (1, 0)),
}
# Amplitudes at `motion=1`: yaw, pitch and roll in radians, the log of the size, and x and y in
# outer-eye distances.
_SWAY = np.array([0.06, 0.04, 0.05, 0.03, 0.1, 0.06])
_MOST_TURN = 0.25
_NOISE_MARGIN = 64


@dataclass(frozen=True, eq=False)
class SyntheticClip:
    """A synthetic clip and its exact ground truth.

    Attributes:
        frames: (T, H, W, 3) uint8 RGB, or (T, H, W) grey.
        points: (T, 18, 2) float32, in pixels.
        strength: (T,) the expression's share of its peak, from 0 to 1.
        emotion: The expression shown.
    """

    frames: NDArray[np.uint8]
    points: Array
    strength: Array
    emotion: str


def _sway(rng: np.random.Generator, frames: int) -> Array:
    """Smooth head motion (T, 6) that starts from rest, with periods of 1.5 to 5 s at 30 fps."""
    periods, phases = rng.uniform(45, 150, (2, 6)), rng.uniform(0, 2 * np.pi, (2, 6))
    waves = np.sin(2 * np.pi * np.arange(frames)[:, None, None] / periods + phases).mean(1)
    return (waves - waves[0]) * _SWAY


def _animate(identity: Array, expression: Array, turns: Array) -> Array:
    """The points (T, 18, 2) in the portrait, for expression offsets (T, 18, 3) and head turns."""
    mean = faces.face_model().mean
    pivot = (0, 0, mean[:, 2].min())
    moved = faces.rotate(mean - pivot + identity + expression, turns) + pivot - mean
    return keep_apart(POINTS + moved[..., :2] * eye_distance(POINTS) / 100)


def make_clip(
    emotion: str = "happiness",
    *,
    frames: int = 45,
    size: tuple[int, int] = (480, 640),
    seed: int = 0,
    subject: int | None = None,
    course: str = "peak",
    motion: float = 1.0,
    face_size: float = 0.27,
    noise: float = 2.0,
    grey: bool = False,
) -> SyntheticClip:
    """Animate a portrait. The same arguments give the same clip.

    Args:
        emotion: One of `EMOTIONS`, or `neutral`.
        frames: The clip's length.
        size: The frames' height and width.
        seed: Fixes the action units and their strengths, the head motion and the noise.
        subject: Fixes the face's proportions and its lighting. By default, `seed`.
        course: `peak` goes from neutral to the peak, `return` there and back, and `relax` from
            the peak to neutral.
        motion: Scales the head motion: 0 is still, 1 a seated person, 4 a restless one.
        face_size: The distance between the outer eye corners, as a share of the shorter side.
        noise: The standard deviation of the pixel noise, in grey levels.
        grey: Give frames without a channel axis.

    >>> clip = make_clip("surprise", frames=3, size=(120, 160))
    >>> clip.frames.shape, clip.points.shape
    ((3, 120, 160, 3), (3, 18, 2))
    """
    check_choice("emotion", emotion, (*faces.EMOTIONS, "neutral"))
    check_choice("course", course, COURSES)
    check_count("frames", frames, 1, 1_000_000)
    height, width = size
    for side in size:
        check_count("each side of size", side, 16, MAX_FRAME_SIDE)
    if not face_size > 0:
        raise InputError(f"face_size must be positive; got {face_size!r}")
    person = np.random.default_rng([0, seed if subject is None else subject])
    rng = np.random.default_rng([1, seed])

    sway = motion * _sway(rng, frames)
    ramp = np.interp(np.linspace(0, 1, frames), *COURSES[course]) * (emotion != "neutral")
    strength = ramp**2 * (3 - 2 * ramp)
    actions = faces.ACTIONS.get(emotion, {1: (0, 0)})
    peak = faces.draw_expressions(rng, actions, 1, strengths=(0.6, 1.0))
    turns = np.clip(sway[:, :3] * (1, 1, 0), -_MOST_TURN, _MOST_TURN)
    # The portrait has proportions of its own, so half of a random identity is variety enough.
    identity = faces.draw_identities(person, 1) / 2
    shapes = _animate(identity, strength[:, None, None] * peak, turns)

    eyes = face_size * min(size)
    zoom = eyes / eye_distance(shapes[0])
    factors = zoom * np.exp(sway[:, 3] + 1j * sway[:, 2])
    shifts = complex(width - 1, height - 1) / 2 + eyes * (sway[:, 4:] @ (1, 1j))
    shifts -= factors * (POINTS.mean(0) @ (1, 1j))
    placed = factors[:, None] * (shapes @ (1, 1j)) + shifts[:, None]

    lighting = (255 * (np.arange(256) / 255) ** person.uniform(0.8, 1.25)).astype(np.uint8)
    portrait = cv2.cvtColor(load_portrait(), cv2.COLOR_RGB2GRAY) if grey else load_portrait()
    portrait = cv2.LUT(portrait, lighting)
    if zoom < 0.9:
        portrait = cv2.GaussianBlur(portrait, (0, 0), 0.4 / float(zoom))
    channels = portrait.shape[2:]
    # One field of noise, seen through a different window in each frame.
    grain = rng.standard_normal((height + _NOISE_MARGIN, width + _NOISE_MARGIN), np.float32)
    grain = np.rint(noise * grain).astype(np.int16)
    grain = grain if grey else cv2.merge([grain] * 3)
    pixels = np.empty((frames, height, width, *channels), np.uint8)
    for frame, shape, factor, shift in zip(pixels, shapes, factors, shifts, strict=True):
        matrix = np.array(
            [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]]
        )
        face = warp_portrait(portrait, shape)
        cv2.warpAffine(face, matrix, (width, height), frame, borderMode=cv2.BORDER_REPLICATE)
        top, left = rng.integers(_NOISE_MARGIN, size=2)
        cv2.add(frame, grain[top : top + height, left : left + width], frame, dtype=cv2.CV_8U)
    points = np.stack([placed.real, placed.imag], -1).astype(np.float32)
    return SyntheticClip(pixels, points, strength, emotion)
