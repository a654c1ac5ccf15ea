"""Things drawn over a grey face: hands, masks, cups, hair, glasses and plain or textured shapes.

Places and lengths are complex numbers in the face's own frame: 0 lies between the eyes, 1 is their
outer corners' distance to the right, and 1j as far down.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from torchtrack.face.crop import Image
from torchtrack.face.visibility import OUTLINES

Field = NDArray[Any]

_CHEEKS = [50, 280, 205, 425, 151, 195]
_MASK_OUTLINE = [197, 347, 454, 361, 397, 378, 152, 149, 172, 132, 234, 118]


class Canvas:
    """A face's image, and how much of each pixel has been covered.

    Args:
        photographs: Textures are cut from these.
    """

    def __init__(
        self, image: Image, mesh: Field, rng: np.random.Generator, photographs: Sequence[Image]
    ) -> None:
        self.image, self._rng, self._photographs = image.astype(np.float32), rng, photographs
        self._covered = np.zeros_like(self.image)
        flat = mesh[:, 0] + 1j * mesh[:, 1]
        self._pixels = np.linalg.norm(mesh[263] - mesh[33])
        across = flat[263] - flat[33]
        origin, axis = (flat[263] + flat[33]) / 2, across / abs(across) * self._pixels
        rows, columns = np.indices(image.shape)
        self._places = ((columns + 1j * rows - origin) / axis).astype(np.complex64)
        self._marks = (flat - origin) / axis
        self._at = tuple(mesh[:, 1::-1].round().clip(0, np.subtract(image.shape, 1)).astype(int).T)
        self._skin = np.median(self.image[self._at][_CHEEKS])
        self.left_eye, self.right_eye, self.mouth = self._marks[OUTLINES].mean(1)

    def coverage(self) -> Field:
        """The share that is covered of the left eye, the right eye and the mouth."""
        return self._covered[self._at][OUTLINES].mean(1)

    def _between(self, low: float, high: float) -> float:
        return self._rng.uniform(low, high)

    def _around(self, spread: float) -> complex:
        return complex(*self._rng.normal(0, spread, 2))

    def _turn(self, spread: float = 9) -> complex:
        return complex(np.exp(1j * self._rng.normal(0, spread)))

    def _noise(self, grain: float, streak: float = 1, turn: complex = 1) -> Field:
        """Smooth noise of deviation about 1, in grains that are `streak` times as long as wide."""
        at = self._places / complex(turn) / grain
        x, y = at.real + 64, at.imag / np.float32(streak) + 64
        cells = self._rng.standard_normal((48, 48), np.float32)
        return cv2.remap(cells, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)

    def _lit(self, tone: float, unevenness: float = 0.15) -> Field:
        slope = (self._places - 0.4j) * self._around(unevenness * 1.5)
        return tone * np.exp(slope.real + self._noise(0.45) * self._between(0, unevenness))

    def _tone(self) -> float:
        ranges = (5, 50), (50, 190), (190, 255), (self._skin * 0.8, self._skin * 1.2)
        return self._between(*ranges[self._rng.integers(4)])

    def _texture(self) -> Field:
        tone, kind = self._tone(), self._rng.integers(6)
        if kind == 0:
            return np.full_like(self.image, tone)
        if kind == 1:
            return self._lit(tone)
        if kind == 2:  # grain, cloth or a print
            noise = self._noise(self._between(0.02, 0.25), self._rng.choice([1, 8]), self._turn())
            noise = np.tanh(noise * self._rng.choice([0.7, 5]))
            return self._lit(tone) + noise * self._between(4, 70)
        if kind == 3:  # stripes or checks
            at = self._places * self._turn() * self._between(10, 50)
            waves = np.sin(at.real) * (np.sin(at.imag) if self._rng.random() < 0.4 else 1)
            return self._lit(tone) + np.tanh(3 * waves) * self._between(8, 70)
        photograph = self._photographs[int(self._rng.integers(len(self._photographs)))]
        at = self._places * self._turn() * self._between(0.1, 0.9) + self._around(1)
        x, y = at.real * len(photograph), at.imag * len(photograph)
        return cv2.remap(photograph, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) * 1.0

    def _paint(self, depth: Field, shade: Any, *, opacity: float = 1, shadow: float = 0) -> None:
        """Paint where `depth`, the distance inside an outline, is positive."""
        alpha = np.clip(depth * self._pixels + 0.5, 0, 1) * opacity
        if shadow:
            self.image *= 1 - shadow * np.exp(np.minimum(depth, 0) / self._between(0.02, 0.07))
        self.image += (np.clip(shade, 0, 255) - self.image) * alpha
        self._covered = np.maximum(self._covered, alpha * (opacity > 0.8))

    def _box(self, centre: complex, half: complex, turn: complex, roundness: float) -> Field:
        """The depth inside a box whose corners are rounded by that share of its shorter side."""
        at, radius = (self._places - centre) / turn, roundness * min(half.real, half.imag)
        x, y = abs(at.real) - half.real + radius, abs(at.imag) - half.imag + radius
        return radius - np.hypot(x.clip(0), y.clip(0)) - np.maximum(x, y).clip(max=0)

    def shape(self, target: complex) -> None:
        """A card, a bar or a blob."""
        half = complex(self._between(0.25, 0.9), self._between(0.13, 0.5))
        turn = self._turn(self._rng.choice([0.1, 1]))
        depth = self._box(target + self._around(0.08), half, turn, self._rng.choice([0, 0.4, 1]))
        self._paint(depth, self._texture(), shadow=self._rng.choice([0, self._between(0, 0.4)]))

    def hand(self, target: complex) -> None:
        """The fingers, or the back, of a flat hand."""
        turn, width = self._turn(), self._between(0.19, 0.3)
        length, spread = width * self._between(2.2, 4.5), abs(self._rng.normal(0, 0.07))
        knuckles = target + self._around(0.12) - turn * length * self._between(-0.4, 0.75)
        skin = self._lit(self._skin * self._between(0.65, 1.3))
        skin = skin * (1 + self._noise(0.07, 3, turn) * self._between(0, 0.06))
        shadow, relief = self._between(0, 0.5), self._between(0.08, 0.6)
        palm = self._box(knuckles - turn * width * 1.9, width * (2.3 + 2.1j), turn, 0.6)
        self._paint(palm, skin * (1 - relief * np.exp(-palm.clip(0) / 0.08)), shadow=shadow)
        for place, reach in zip((-1.5, -0.5, 0.5, 1.5), (0.9, 1, 0.95, 0.75), strict=True):
            way = turn * np.exp(1j * place * spread) * self._turn(0.03)
            root = knuckles + 1j * turn * width * place * 0.97
            half = complex(length * reach / 2 + width, width / 2)
            depth = self._box(root + way * (half.real - 2 * width), half, way, 1)
            along = ((self._places - root) / way).real / width
            rim = np.exp(-depth.clip(0) / (width * self._between(0.08, 0.25)))
            creases = np.cos(along * 2.2 + self._between(0, 2)) ** 8 * self._between(0, 0.12)
            shade = skin * (1 - (rim * relief + creases) * np.clip(along + 0.7, 0, 1))
            self._paint(depth, shade)

    def fist(self, target: complex) -> None:
        """A hand that is curled or points at the camera: a heap of shaded joints."""
        turn, tone = self._turn(), self._skin * self._between(0.7, 1.25)
        centre, light = target + self._around(0.08), self._around(1.2)
        base = self._box(centre, 0.5 + 0.4j, turn, 0.8)
        self._paint(base, self._lit(tone * self._between(0.5, 1)), shadow=self._between(0, 0.4))
        for _ in range(self._rng.integers(3, 7)):
            middle, half = centre + self._around(0.2), complex(self._between(0.15, 0.4), 0.12)
            depth = self._box(middle, half, turn * self._turn(0.7), 1)
            rim = np.exp(-depth.clip(0) / 0.04) * ((self._places - middle) * light).real
            self._paint(depth, self._lit(tone) * (1 + rim), shadow=self._between(0.05, 0.4))

    def cup(self, target: complex) -> None:
        """A shaded cylinder whose rim is at the top."""
        turn, half = self._turn(0.25), complex(self._between(0.3, 0.52), self._between(0.4, 0.7))
        centre = target + self._around(0.07) + 1j * turn * (half.imag - self._between(0.1, 0.35))
        depth = self._box(centre, half, turn, self._between(0.2, 1))
        across = ((self._places - centre) / turn).real / half.real - self._between(-0.6, 0.6)
        shade = self._texture() * (1 - self._between(0, 0.3) * across**2)
        base = self._box(centre + 0.3j * turn, complex(half.real * 0.8, 0.25), turn, 1)
        self._paint(depth, shade * (1 - self._between(0, 0.4) * (base > 0)), shadow=0.2)

    def mask(self) -> None:
        """A mask from the nose to the chin, with or without pleats."""
        corners = self._marks[_MASK_OUTLINE] + 1j * self._between(-0.03, 0.2)
        edges = np.roll(corners, -1) - corners
        depth = ((self._places[..., None] - corners) * (abs(edges) / edges)).imag.min(-1)
        at = self._places - self.mouth
        folds = (at.imag + at.real**2 * self._between(-0.4, 0.3)) * self._between(18, 45)
        pleats = np.sin(folds + self._noise(0.4)) ** 3 * self._between(-0.1, 0.2)
        cloth = self._texture() if self._rng.random() < 0.35 else self._lit(self._tone())
        self._paint(depth, cloth * (1 - pleats.clip(0)))

    def hair(self, target: complex) -> None:
        """A lock that falls past the target."""
        turn = self._turn(0.4)
        strands = self._noise(self._between(0.02, 0.06), 20, turn)
        half = complex(self._between(0.2, 0.7), 1)
        depth = self._box(target - 1j * turn * self._between(0, 0.8), half, turn, 0.5)
        shade = self._lit(self._between(15, 170), 0.3) * np.exp(strands * self._between(0.05, 0.3))
        self._paint(depth + strands * 0.03, shade, shadow=0.3)

    def glasses(self, *, dark: bool) -> None:
        """Spectacles, or sunglasses through which nothing shows."""
        half = complex(self._between(0.25, 0.32), self._between(0.13, 0.25))
        shift, roundness = self._around(0.025) + 0.03j, self._between(0.5, 1)
        eyes = self.left_eye - 0.02, self.right_eye + 0.02
        depth = np.maximum(*(self._box(eye + shift, half, 1, roundness) for eye in eyes))
        glare = (self._noise(self._between(0.08, 0.25)) - 1).clip(0) * self._between(0, 70)
        if dark:
            lens = self._lit(self._between(3, 60), 0.3) + glare
            self._paint(depth, lens if self._rng.random() < 0.8 else self._texture() * 0.6)
        else:
            self._paint(depth, self._tone() + glare * 3, opacity=self._between(0, 0.3))
        covered, tone = self._covered, self._rng.choice([self._between(5, 60), self._tone()])
        bridge = self._box(shift - 0.06j, 0.07 + 0.015j, 1, 0)
        self._paint(np.maximum(self._between(0.003, 0.03) - abs(depth), bridge), tone)
        self._covered = covered

    def tongue(self) -> None:
        """A tongue over the lower lip, which leaves the mouth visible."""
        half = complex(self._between(0.11, 0.19), self._between(0.1, 0.24))
        centre = self._marks[13] + 1j * half.imag + self._around(0.025)
        depth, covered = self._box(centre, half, self._turn(0.2), 0.9), self._covered
        shade = self._lit(self._skin * self._between(0.55, 1.05))
        self._paint(depth, shade * (1 - 0.3 * np.exp(-depth.clip(0) / 0.04)), shadow=0.35)
        self._covered = covered

    def beard(self) -> None:
        """Hair around the lips, which leaves the mouth visible."""
        width, height = (abs(self._marks[a] - self._marks[b]) for a, b in ((61, 291), (0, 17)))
        lips = self._box(self.mouth + 0.015j, complex(width, height * 0.9) / 2, 1, 1)
        chin = self._box(self.mouth + 0.3j, complex(self._between(0.36, 0.8), 0.5), 1, 0.7)
        strands, covered = self._noise(0.03, 3), self._covered
        shade = self._lit(self._skin * self._between(0.12, 1.1)) * np.exp(strands * 0.2)
        depth = np.minimum(chin, -lips) + strands * 0.012
        self._paint(depth * 0.5, shade, opacity=self._between(0.6, 1))
        self._covered = covered

    def cut_off(self, target: complex, inward: complex) -> None:
        """The frame's edge through the target. Beyond it the picture continues, as in a crop."""
        beyond = ((target - self._places) / inward).real > 0
        axis, step = (0, inward.imag) if inward.imag else (1, inward.real)
        outside = beyond.mean(1 - axis) > 0.5
        count, lines = outside.sum(), np.arange(len(outside))
        last = lines.clip(min=count) if step > 0 else lines.clip(max=len(lines) - 1 - count)
        self.image = self.image.take(last, axis, mode="clip")
        self._covered = np.maximum(self._covered, np.expand_dims(outside, 1 - axis))
