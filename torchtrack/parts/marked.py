"""Finding and reading the marked faces in a folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchtrack.errors import InputError
from torchtrack.io.frames import open_clip
from torchtrack.io.listing import is_image, list_folder
from torchtrack.io.manifest import fold_name
from torchtrack.io.pointfiles import COORDINATE_COLUMNS, POINT_SUFFIXES, read_points, read_row
from torchtrack.io.tables import WORKBOOK_SUFFIXES, read_table
from torchtrack.parts.alterations import Face
from torchtrack.streaming.given import check_points


class Marks(NamedTuple):
    """A file of landmarks; with a line's number and cells, one row of a table."""

    path: Path
    line: int = 0
    cells: dict[str, str] | None = None

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}" if self.line else str(self.path)


def _files(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() not in visited:
        visited.add(folder.resolve())
        try:
            files, folders = list_folder(folder)
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}") from error
        yield from files
        for each in folders:
            yield from _files(each, visited)


def _stem(path: Path) -> str:
    """What `a.jpg`, `a.pts`, `a.jpg.pts` and `A_landmarks.txt` have in common."""
    name = Path(path.stem if path.suffix.lower() in POINT_SUFFIXES else path.name)
    return fold_name(name.stem if is_image(name) else name.name).removesuffix("_landmarks")


def _words(folder: Path) -> set[str]:
    return set(" ".join(folder.parts).replace("_", " ").split())


def _nearest(marks: Marks, images: list[Path], hint: Path) -> Path:
    """Of images of one name, the one in the folder `hint`, or in the one named most like it."""
    likeness = [(each.parent == hint, len(_words(each.parent) & _words(hint))) for each in images]
    best = [each for each, own in zip(images, likeness, strict=True) if own == max(likeness)]
    if len(best) > 1:
        raise InputError(f"{marks}: could mark either {best[0]} or {best[1]}")
    return best[0]


def _claims(source: Path, stems: dict[str, list[Path]]) -> Iterator[tuple[Path, Marks]]:
    """The images that a file marks: the one of its name, or those in its `image` column."""
    if _stem(source) in stems:
        yield _nearest(Marks(source), stems[_stem(source)], source.parent), Marks(source)
    elif source.suffix.lower() in (".csv", ".tsv", *WORKBOOK_SUFFIXES):
        table = read_table(source, ["image", *COORDINATE_COLUMNS])
        for line, cells in table.rows if table else []:
            named, marks = Path(cells["image"].replace("\\", "/")), Marks(source, line, cells)
            hint = source.parent / named.parent if named.parent.parts else source.with_suffix("")
            if named.name and _stem(named) in stems:
                yield _nearest(marks, stems[_stem(named)], hint), marks


def find_marks(folder: Path) -> dict[Path, Marks | None]:
    """Every image in a tree, in natural order, and its landmarks. A `.pts` file goes first."""
    files = list(_files(folder, set()))
    found: dict[Path, Marks | None] = dict.fromkeys(filter(is_image, files))
    stems: dict[str, list[Path]] = {}
    for image in found:
        stems.setdefault(_stem(image), []).append(image)
    for suffix in POINT_SUFFIXES:
        for source in (path for path in files if path.suffix.lower() == suffix):
            for image, marks in _claims(source, stems):
                found[image] = found[image] or marks
    return found


def read_face(image: Path, marks: Marks) -> Face:
    """The face that the marks show. Raises `InputError` if they can't be a face in that image."""
    with open_clip(image) as reader:
        frames, _ = reader.read(1)
    if not len(frames):
        raise InputError(f"{image}: damaged, or not an image")
    if marks.cells is None:
        points = read_points(marks.path, clip=image)
    else:
        points = read_row(marks.path, marks.line, marks.cells)
    try:
        return Face.of(frames[0], check_points(points, frames[0].shape[:2]))
    except InputError as error:
        raise InputError(f"{marks}: {error}") from error
