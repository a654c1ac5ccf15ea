"""Labelled data sets: CK+ as distributed, a folder per class, or a manifest."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from torchtrack.errors import InputError
from torchtrack.io.classes import canonical_class
from torchtrack.io.inputs import Clip, find_clips, name_clips, walk_clips
from torchtrack.io.listing import list_folder
from torchtrack.io.manifest import MANIFEST_SUFFIXES, fold_name
from torchtrack.io.pointfiles import first_frame_landmarks
from torchtrack.io.tables import parse_number, read_text

# By CK+'s emotion code.
CK_CLASSES = ("neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
_CK_IMAGES = "cohn-kanade-images"
_CK_SUBJECT = re.compile(r"(?:^|/)(S\d{3})(?=[_/])")


@dataclass(frozen=True)
class Dataset:
    """Labelled clips.

    Attributes:
        kind: `ck+`, `folders` or `manifest`.
        clips: Each has a label. Either all of them have a subject or none has.
        notes: What was left out or assumed, a line each, for the user.
    """

    kind: str
    clips: list[Clip]
    notes: list[str]

    @property
    def classes(self) -> list[str]:
        return sorted({str(clip.label) for clip in self.clips})


def load_dataset(path: str | os.PathLike[str], *, classes: Iterable[str] | None = None) -> Dataset:
    """List a data set's clips of `classes`: by default all, bar CK+'s contempt."""
    path = Path(path)
    try:
        kind, clips = _list_clips(path)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from error
    notes = []
    if unlabelled := sum(clip.label is None for clip in clips):
        notes.append(f"left out {unlabelled} of {len(clips)} clips, which have no label")
    present = {clip.label for clip in clips if clip.label}
    if not present:
        hint = "; it needs a column named 'label'" if kind == "manifest" else ""
        raise InputError(f"{path}: no clip has a label{hint}")
    if classes is None:
        wanted = present - {"contempt"} if kind == "ck+" else present
    else:
        wanted = set(map(canonical_class, classes))
        if unknown := sorted(wanted - present):
            raise InputError(
                f"{path}: has no class {unknown[0]!r}; it has {', '.join(sorted(present))}"
            )
    if others := sorted(present - wanted):
        count = sum(clip.label in others for clip in clips)
        notes.append(f"left out {count} clips of {', '.join(others)}; --classes chooses")
    clips = [clip for clip in clips if clip.label in wanted]
    return Dataset(kind, _unify_subjects(clips, path), notes)


def _list_clips(path: Path) -> tuple[str, list[Clip]]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        if path.suffix.lower() not in MANIFEST_SUFFIXES:
            raise InputError(f"{path}: a data set is a CK+ root, a folder per class or a manifest")
        return "manifest", find_clips([path])
    root = path.resolve().parent if path.resolve().name == _CK_IMAGES else path
    if images := _find_folder(root, _CK_IMAGES):
        return "ck+", _list_ck(root, images)
    return "folders", _list_class_folders(path)


def _find_folder(root: Path, name: str) -> Path | None:
    """CK+'s archives unpack side by side, or each into a folder of its own. The deepest wins."""
    near = list_folder(root)[1]
    deeper = [folder for each in near for folder in list_folder(each)[1]]
    return next((each for each in deeper + near if each.name.lower() == name.lower()), None)


def _list_ck(root: Path, images: Path) -> list[Clip]:
    labels, landmarks = _find_folder(root, "Emotion"), _find_folder(root, "Landmarks")
    if labels is None:
        raise InputError(f"{root}: has CK+'s images but not its Emotion folder, with the labels")
    clips = []
    for sequence in walk_clips(images):
        name = sequence.relative_to(images)
        clips.append(
            Clip(
                sequence,
                name=name.as_posix(),
                label=_read_ck_label(labels / name),
                subject=name.parts[0] if name.parts else None,
                points=first_frame_landmarks(landmarks / name, sequence) if landmarks else None,
            )
        )
    return clips


def _read_ck_label(folder: Path) -> str | None:
    files = list_folder(folder)[0] if folder.is_dir() else []
    path = next((each for each in files if each.name.lower().endswith("emotion.txt")), None)
    if path is None or not (text := read_text(path).strip()):
        return None
    code = parse_number(text)
    if code is None or code not in range(len(CK_CLASSES)):
        raise InputError(f"{path}: expected an emotion code from 0 to 7; got {text[:20]!r}")
    return CK_CLASSES[int(code)]


def _list_class_folders(root: Path) -> list[Clip]:
    clips = []
    for folder in list_folder(root)[1]:
        paths = list(walk_clips(folder))
        if paths == [folder]:
            raise InputError(
                f"{folder}: holds images, but a class's folder must hold videos or frame folders"
            )
        for path in paths:
            if path != folder:
                beside = path.with_name(f"{path.name if path.is_dir() else path.stem}.pts")
                points = beside if beside.is_file() else None
                clips.append(Clip(path, label=canonical_class(folder.name), points=points))
    if not clips:
        raise InputError(f"{root}: is neither a CK+ root nor has a folder of clips for each class")
    clips = name_clips(clips, root)
    subjects = [match[1] for clip in clips if (match := _CK_SUBJECT.search(clip.name))]
    if len(subjects) < len(clips):
        return clips
    return [replace(clip, subject=each) for clip, each in zip(clips, subjects, strict=True)]


def _unify_subjects(clips: list[Clip], path: Path) -> list[Clip]:
    """Give `S01` and `s01` one spelling, so that no person is on both sides of a fold."""
    if not any(clip.subject for clip in clips):
        return clips
    spellings: dict[str, str] = {}
    unified = []
    for clip in clips:
        if clip.subject is None:
            raise InputError(f"{path}: {clip.path.name} has no subject, though other clips have")
        subject = spellings.setdefault(fold_name(clip.subject), clip.subject)
        unified.append(replace(clip, subject=subject))
    return unified
