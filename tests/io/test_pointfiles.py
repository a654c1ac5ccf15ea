import cv2
import numpy as np
import pandas as pd
import pytest

from torchtrack.errors import InputError
from torchtrack.io.inputs import find_clips
from torchtrack.io.pointfiles import (
    COORDINATE_COLUMNS,
    assign_points,
    read_landmarks,
    read_marks,
    read_points,
)
from torchtrack.landmarks import POINT_NAMES

MARKS = np.random.default_rng(0).uniform(100, 1500, (68, 2)).round(2)
POINTS = MARKS[:18]


def lines(rows, between):
    return "".join(between.join(map(str, row)) + "\n" for row in rows)


WIDE = [("frame", *COORDINATE_COLUMNS), (0, *POINTS.ravel()), (1, *POINTS.ravel() + 5)]
NAMED = [(name, y, x) for name, (x, y) in zip(POINT_NAMES, POINTS, strict=True)][::-1]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "".join(f"   {x:.7e}   {y:.7e}\n" for x, y in POINTS)),
        ("a.txt", "Subject 12\n\n" + lines(POINTS, "\t").replace(".", ",")),
        ("a.PTS", "version: 1\nn_points: 18\n{\n" + lines(POINTS + 1, " ") + "}\n"),
        ("a.csv", lines(POINTS, ",")),
        ("a.csv", lines(POINTS, ", ")),
        ("a.csv", "X;Y\n" + lines(POINTS, ";").replace(".", ",")),
        ("a.csv", lines([("Point", "y", "x"), *NAMED], ",")),
        ("a.csv", lines(WIDE, ",")),
        ("a.csv", "My points;;\n\n" + lines(WIDE, ";").replace(".", ",").upper()),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("windows", [False, True])
def test_every_form_gives_the_same_points(tmp_path, name, text, windows):
    text = "\ufeff" + text.replace("\n", "\r\n\r\n") if windows else text
    (tmp_path / name).write_bytes(text.encode())
    np.testing.assert_allclose(read_points(tmp_path / name), POINTS)


def test_68_points_are_reduced(tmp_path):
    (tmp_path / "a.txt").write_text(lines(MARKS, " "))
    points = dict(zip(POINT_NAMES, read_points(tmp_path / "a.txt"), strict=True))
    np.testing.assert_allclose(points["mouth_left"], MARKS[48])
    np.testing.assert_allclose(points["lid_upper_right"], MARKS[43:45].mean(0))
    np.testing.assert_allclose(read_landmarks(tmp_path / "a.txt"), MARKS)


def test_asf_is_scaled_by_its_image(tmp_path):
    rows = [(0, 4, 0.25, index / 100, index, 0, 0) for index in range(58)]
    (tmp_path / "a.asf").write_text("# points\n58\n\n" + lines(rows, " \t") + "#\na.jpg\n")
    cv2.imwrite(str(tmp_path / "a.jpg"), np.zeros((100, 40), np.uint8))
    np.testing.assert_allclose(read_points(tmp_path / "a.asf")[0], [10, 51])


def test_a_table_of_images_gives_the_clips_row(tmp_path):
    rows = [
        ("image", *COORDINATE_COLUMNS),
        ("1.jpg", *POINTS.ravel() + 5),
        ("2.jpg", *POINTS.ravel()),
    ]
    (tmp_path / "a.csv").write_text(lines(rows, ","))
    np.testing.assert_allclose(read_points(tmp_path / "a.csv", clip=tmp_path / "2.jpg"), POINTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines(MARKS[:17], " "), "has 17 points; expected 18 or 68"),
        (lines(POINTS, " ") + "3 nan\n", "line 19: expected a coordinate; got 'nan'"),
        ("1;2;3\n", "line 1: expected an x and a y"),
        ("900;800\n1,238;700\n", "line 2: '1,238' could be"),
        (lines([("name", "y", "x"), *NAMED[1:]], ","), "lacks the point mouth_right"),
        ("", "holds no points"),
    ],
    ids=range(6),
)
def test_wrong_files_are_refused_by_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_points(tmp_path / "a.csv")


def test_a_folder_of_points_is_matched_by_name(tmp_path):
    clips = ["a/x.mp4", "b/x.mp4", "b/y.mp4", "c/1.png", "d/x.mp4"]
    files = ["a/x.pts", "b/X.CSV", "y.txt", "c/1_landmarks.txt", "x.pts"]
    for path in [*(tmp_path / "in" / each for each in clips), *(tmp_path / each for each in files)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    found = find_clips([tmp_path / "in"])
    expected = [tmp_path / each for each in [*files[:4], "d/x.pts"]]
    assert [clip.points for clip in assign_points(found, tmp_path)] == expected
    with pytest.raises(InputError, match="must be a folder"):
        assign_points(found, tmp_path / "y.txt")


@pytest.mark.parametrize("rows", [POINTS, [("Point", "y", "x"), *NAMED], WIDE], ids=range(3))
def test_points_as_excel_saves_them(tmp_path, rows):
    pd.DataFrame(rows).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    for encoding in ("cp1252", "utf-16"):
        (tmp_path / f"{encoding}.txt").write_text("Zoë\n" + lines(rows, "\t"), encoding)
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(read_points(path), POINTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,x,y\n0,1,2\n", "expected the columns"),
        ("mouth_left_x,mouth_left_y\n1,2\n,\n1,2\n", "needs a column 'frame'"),
        ("frame,mouth_left_x,mouth_left_y\n0,1,2\n0,1,2\n", "line 3: expected a new frame"),
        ("frame,mouth_left_x,mouth_left_y\n0,1,\n", "line 2: expected a coordinate"),
    ],
    ids=range(4),
)
def test_doubtful_marks_are_refused_by_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_marks(tmp_path / "a.csv")
