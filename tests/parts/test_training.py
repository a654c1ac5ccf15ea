import shutil

import cv2
import numpy as np
import pytest

from torchtrack import InputError, PartTracker
from torchtrack.io.pointfiles import COORDINATE_COLUMNS
from torchtrack.landmarks import MIRROR
from torchtrack.parts import train_parts
from torchtrack.parts.marked import find_marks, read_face
from torchtrack.synthetic import EMOTIONS, make_clip


def write_face(image, marks, frame, points):
    for path in (image, marks):
        path.parent.mkdir(parents=True, exist_ok=True)
    image.write_bytes(cv2.imencode(".png", frame)[1].tobytes())
    np.savetxt(marks, points)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    for seed, emotion in enumerate(EMOTIONS):
        clip = make_clip(emotion, frames=3, size=(240, 320), seed=seed + 1, grey=True)
        write_face(
            folder / f"é{seed}.png", folder / f"é{seed}.txt", clip.frames[-1], clip.points[-1]
        )
    return folder


def test_a_trained_model_tracks_and_says_what_it_left_out(folder, clip, iou, tmp_path):
    faces = shutil.copytree(folder, tmp_path / "faces")
    write_face(
        faces / "swapped.png", faces / "swapped.txt", clip.frames[0], clip.points[0][list(MIRROR)]
    )
    write_face(faces / "bare.png", faces / "other.txt", clip.frames[0], clip.points[0])
    result = train_parts(faces, tmp_path / "new" / "model", views=120)
    assert "swapped.txt: left and right are swapped" in result.summary()[0]
    assert result.unmarked == [faces / "bare.png"]
    for fit in result.model.metadata["fits"].values():
        assert fit["auc"] > 0.8
        assert fit["auc"] == pytest.approx(fit["unreduced_auc"], abs=0.02)
    tracker = PartTracker(mode="best", model=str(result.path), reanchor=False)
    [tracks] = tracker.track([clip.frames], [clip.points[0]])
    assert iou(tracks, clip.points)[:, :3].mean() > 0.7


def test_refusals_come_before_any_fitting(folder, tmp_path):
    (tmp_path / "thesis.docx").write_text("precious")
    with pytest.raises(InputError, match="is not a torchtrack model"):
        train_parts(folder, tmp_path / "thesis.docx")
    assert (tmp_path / "thesis.docx").read_text() == "precious"
    with pytest.raises(InputError, match="no such folder"):
        train_parts(tmp_path / "absent", tmp_path / "model")
    with pytest.raises(InputError, match="at least 5 images with landmarks; got 0 of 0"):
        train_parts(tmp_path, tmp_path / "model")


@pytest.mark.parametrize(
    "pairs",
    [
        {"a.1.PNG": "a.1.txt", "a.2.png": "a.2.png.txt"},
        {"images/a.png": "marks/A_landmarks.txt"},
        {"one/a.png": "one/a.txt", "two/a.png": "two/a.txt"},
        {"images/one/a.png": "marks/one/a.txt", "images/two/a.png": "marks/two/a.txt"},
    ],
)
def test_images_find_their_marks(pairs, clip, tmp_path):
    for image, marks in pairs.items():
        write_face(tmp_path / image, tmp_path / marks, clip.frames[0], clip.points[0])
    found = {image: marks.path for image, marks in find_marks(tmp_path).items()}
    assert found == {tmp_path / image: tmp_path / marks for image, marks in pairs.items()}


def test_a_table_marks_the_images_that_it_names(clip, tmp_path):
    rows = [",".join(["image", *COORDINATE_COLUMNS])]
    for name, frame in (("one", 0), ("two", -1)):
        write_face(
            tmp_path / name / "a.png", tmp_path / ".unused", clip.frames[frame], clip.points[frame]
        )
        rows.append(",".join([f"{name}/a.png", *map(str, clip.points[frame].ravel())]))
    (tmp_path / "points.csv").write_text("\n".join(rows))
    neutral, smiling = (read_face(*pair).points for pair in find_marks(tmp_path).items())
    assert np.ptp(smiling[14:, 0]) > np.ptp(neutral[14:, 0]) + 2
    (tmp_path / "points.csv").write_text("\n".join(rows).replace("one/", ""))
    with pytest.raises(InputError, match="line 2: could mark either"):
        find_marks(tmp_path)


def test_the_public_sets_are_read_as_they_come(data):
    imm, london = find_marks(data / "imm"), find_marks(data / "london")
    assert [marks.path for marks in imm.values()] == [image.with_suffix(".asf") for image in imm]
    assert {image.parent.name for image, marks in london.items() if marks} == {"neutral"}
    for found in (imm, london):
        image, points = read_face(*next(iter(found.items())))
        (x, y), cheek = points[[6, 8]].mean(0).round().astype(int), image[105:112, 70:80]
        assert image[y - 1 : y + 2, x - 3 : x + 4].mean() < 0.75 * cheek.mean()  # the pupil


def test_a_tables_doubtful_thousands_are_refused_as_a_point_files_are(clip, tmp_path):
    write_face(tmp_path / "a.png", tmp_path / ".unused", clip.frames[0], clip.points[0])
    cells = ["1,234", *(f"{value:.0f}" for value in clip.points[0].ravel()[1:])]
    rows = (["image", *COORDINATE_COLUMNS], ["a.png", *cells])
    (tmp_path / "points.csv").write_text("\n".join(map(";".join, rows)))
    [pair] = find_marks(tmp_path).items()
    with pytest.raises(InputError, match="line 2: '1,234' could be 1 pixels or 1 thousand"):
        read_face(*pair)
