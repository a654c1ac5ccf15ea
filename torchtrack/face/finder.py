"""Finding faces in a picture: detect, fit the mesh, and fit it again if it was badly framed."""

import cmath
import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from torchtrack.config import MAX_FACES
from torchtrack.face.crop import Region
from torchtrack.face.inference import MARGIN, Detector, Look, Mesh, networks
from torchtrack.io.picture import Picture
from torchtrack.landmarks import as_complex, from_scheme
from torchtrack.tasks import Task, ask, gather, run

Points = NDArray[np.floating]

# A look is taken again if the face's own region differs from it by more than these: its centre, as
# a share of its side; and its size and angle, as the length of their complex logarithm.
_OFF_CENTRE, _OFF_AXIS = 0.025, 0.05
_MOST_LOOKS = 3
# The networks may take a face that is turned over for an upright one, but below these log odds.
# An upright fit, which is the likelier, is given up only for one that is better by so much.
_SURE, _UPRIGHT = 22.0, 8.0
# The log odds that a face needs if no detector has seen it.
_UNDETECTED = 5.0
# A tile's side as a share of the picture's longer one, and the shortest side that is worth a look.
_TILE, _SMALLEST_TILE = 0.4, 160
# Where a face's region is under this share of the picture, there may be others too small to see.
_SMALL_FACE = 0.12
# The mean of the London set's neutral faces, from the centre of OpenCV's Haar box, in box widths:
# the pairs of points in the usual order, by the one on the right; then the lips' top and bottom.
_PAIRS = np.column_stack(
    [
        (0.041, 0.104, 0.269, 0.192, 0.197, 0.080, 0.328, 0.144),
        (0.160, -0.091, -0.098, -0.077, -0.128, -0.207, -0.176, 0.297),
    ]
)
MEAN_FACE = np.insert(
    np.stack([_PAIRS * [-1, 1], _PAIRS], 1).reshape(-1, 2), 14, [(0, 0.245), (0, 0.356)], axis=0
)
_MEAN_REGION = Region(0.08j, 1.45)


class Face(NamedTuple):
    """A face in one picture: the region that frames it and its 18 points; and, if the mesh network
    saw it, its mesh and the log odds that it is a face."""

    region: Region
    points: Points
    mesh: Mesh | None = None
    log_odds: float = math.inf

    @classmethod
    def around(cls, points: Points) -> "Face":
        """The face, with no mesh, whose 18 points begin `points`."""
        return cls(
            _MEAN_REGION.moved(as_complex(MEAN_FACE), as_complex(points[: len(MEAN_FACE)])), points
        )

    @classmethod
    def of(cls, mesh: Mesh, log_odds: float = math.inf) -> "Face":
        """The face of a mesh, framed as MediaPipe frames it."""
        low, high = mesh[:, :2].min(0), mesh[:, :2].max(0)
        across = complex(*(mesh[263, :2] - mesh[33, :2]))
        axis = cmath.rect(max(*(high - low).tolist(), 1) * MARGIN, cmath.phase(across))
        return cls(
            Region(complex(*(low + high)) / 2, axis),
            from_scheme(mesh, "mesh")[:, :2],
            mesh,
            log_odds,
        )


class Glance(NamedTuple):
    """A quick search, which takes just one of the views in which unusual faces show.

    Attributes:
        turn: How many came before it in the clip.
        change: Where the picture has changed most since the last, if anywhere.
    """

    turn: int
    change: complex | None


class Finder(Protocol):
    """What finds faces for a tracker."""

    def look(self, picture: Picture, region: Region, *, leeway: float = 1) -> Task[Face | None]:
        """The face about in `region`. `leeway` scales how well the first look must frame it."""

    def search(
        self, picture: Picture, known: Sequence[Region] = (), glance: Glance | None = None
    ) -> Task[list[Face]]:
        """The faces other than those `known`, the largest first. Thorough, unless at a `glance`."""


def whole(picture: Picture) -> Region:
    """The square around the picture."""
    height, width = picture.size
    return Region(complex(width - 1, height - 1) / 2, max(height, width))


def _tiles(picture: Picture) -> list[Region]:
    """Squares that cover the picture, and overlap by a fifth or more."""
    side = _TILE * max(picture.size)

    def centres(length: int) -> Iterable[float]:
        count = math.ceil((length - side) / (0.8 * side)) + 1
        return np.linspace(side / 2, length - side / 2, count) if count > 1 else [length / 2]

    places = product(*map(centres, picture.size)) if side >= _SMALLEST_TILE else ()
    return [Region(complex(x, y), side) for y, x in places]


class NetworkFinder:
    """Finds faces with the detectors, and confirms each with the mesh."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def look(self, picture: Picture, region: Region, *, leeway: float = 1) -> Task[Face | None]:
        for _ in range(_MOST_LOOKS):
            [(mesh, log_odds)] = yield from ask(
                networks(self._device).mesh, [Look(picture, region)]
            )
            if not log_odds > 0:
                return None
            face, shown = Face.of(mesh, log_odds), region
            region = face.region
            is_centred = abs(region.centre - shown.centre) < leeway * _OFF_CENTRE * abs(region.axis)
            if is_centred and abs(cmath.log(region.axis / shown.axis)) < leeway * _OFF_AXIS:
                break
            leeway = max(leeway, 1)
        return face

    def search(
        self, picture: Picture, known: Sequence[Region] = (), glance: Glance | None = None
    ) -> Task[list[Face]]:
        far = networks(self._device).far
        faces = yield from self._confirmed(picture, [(far, whole(picture))], known)
        regions = [*known, *(face.region for face in faces)]
        for views in self._further_views(picture, regions, glance):
            if more := (yield from self._confirmed(picture, views, regions)):
                faces += more
                break
        if not (faces or known or glance):  # the detectors miss some faces that are cropped tightly
            face = yield from self.look(picture, whole(picture))
            faces = [face] if face and face.log_odds > _UNDETECTED else []
        faces.sort(key=lambda face: -abs(face.region.axis))
        return faces[: max(MAX_FACES - len(known), 0)]

    def _further_views(
        self, picture: Picture, regions: Sequence[Region], glance: Glance | None
    ) -> list[list[tuple[Detector, Region]]]:
        """The stages in which to look for faces that are very large, turned, or very small."""
        _, near, far = networks(self._device)
        centre, side = whole(picture)
        tiles = [(far, tile) for tile in _tiles(picture)]
        if regions:
            is_crowd = min(abs(region.axis) for region in regions) < _SMALL_FACE * abs(side)
            stages = [tiles] if is_crowd else []
        else:
            close = [(near, Region(centre, side * zoom)) for zoom in (1, 2)]
            turned = [(far, Region(centre, side * 1j**quarters)) for quarters in (1, 2, 3)]
            stages = [close, turned, tiles]
        if glance is None or not (views := [view for stage in stages for view in stage]):
            return stages
        if tiles and glance.change is not None and glance.turn % 2 == 0:
            return [[(far, Region(glance.change, tiles[0][1].axis))]]
        return [[views[glance.turn // (1 if glance.change is None else 2) % len(views)]]]

    def _confirmed(
        self, picture: Picture, views: list[tuple[Detector, Region]], known: Sequence[Region]
    ) -> Task[list[Face]]:
        found = yield from gather(ask(job, [Look(picture, view)]) for job, view in views)
        regions = distinct([(region,) for [own] in found for region in own], known)
        faces = yield from gather(self._upright(picture, region) for (region,) in regions)
        return distinct([face for face in faces if face], known)

    def _upright(self, picture: Picture, region: Region) -> Task[Face | None]:
        """The face in a detector's region, turned by quarters if that fits the mesh better."""
        face = first = yield from self.look(picture, region)
        while face and face.log_odds < _SURE:
            centre, axis = face.region
            views = [Region(centre, 1.3 * axis * 1j**quarters) for quarters in (1, 2, 3)]
            near = networks(self._device).near
            turned = yield from ask(near, [Look(picture, view) for view in views])
            # A detection that leads back to about the same angle is nothing new.
            regions = [own[0] for own in turned if own and (own[0].axis / axis).real < 0.5]
            others = yield from gather(self.look(picture, each) for each in regions)
            rivals = [
                each
                for each in others
                if each and abs(each.region.centre - centre) < 0.5 * abs(axis)
            ]
            if (best := max([face, *rivals], key=lambda each: each.log_odds)) is face:
                break
            face = best
        is_upright = first and first.region.axis.real > abs(first.region.axis.imag)
        return (
            first
            if first and face and is_upright and face.log_odds < first.log_odds + _UPRIGHT
            else face
        )


def distinct(items: list[Any], known: Sequence[Region]) -> list[Any]:
    """The items whose region, their first field, overlaps no known or earlier one."""
    kept, taken = [], list(known)
    for item in items:
        if not any(item[0].overlaps(other) for other in taken):
            kept.append(item)
            taken.append(item[0])
    return kept


def find_faces(images: Iterable[Any]) -> list[Mesh]:
    """The meshes (F, 468, 3) of the faces in each grey or RGB image, the largest first."""
    finder = NetworkFinder(torch.device("cpu"))
    found = run(gather(finder.search(Picture(image)) for image in images))
    return [np.array([face.mesh for face in own], np.float32).reshape(-1, 468, 3) for own in found]


def fit_meshes(images: Iterable[Any], meshes: Iterable[Mesh]) -> list[Mesh | None]:
    """Each image's mesh from one look, framed by a rough one; None where no face is there."""
    pairs = zip(images, meshes, strict=True)
    looks = [Look(Picture(image), Face.of(mesh).region) for image, mesh in pairs]
    fits = run(ask(networks(torch.device("cpu")).mesh, looks))
    return [mesh if log_odds > 0 else None for mesh, log_odds in fits]
