import ntpath
import os
import unicodedata
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from torchtrack.errors import InputError
from torchtrack.io import inputs
from torchtrack.io.inputs import find_clips


@pytest.fixture
def touch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).touch()

    return make


def names(*paths):
    return [clip.name for clip in find_clips(paths)]


def test_a_tree_is_mirrored_without_its_strays(touch):
    touch("t/s2/a.MOV", "t/s10/a.mp4", "t/s10/a.jpg", "t/s10/a.overlay.mp4", "t/s10/._a.mp4")
    touch("t/é 顔/1.png", "t/é 顔/2.png", "t/notes.txt", "t/logo/logo.png", "t/.git/x.mp4")
    touch("t/v1.mp4", "t/v1.jpg", "t/v2.mp4", "t/v2.jpg", "t/face.asf")
    Path("t/s2/loop").symlink_to("..")
    assert names("t") == ["v1", "v2", "s2/a", "s10/a", "é 顔"]


def test_one_input_is_named_by_itself(touch):
    touch("a/b/x.y.mp4", "a/seq.1/1.png")
    assert names("a/b/x.y.mp4") == ["x.y"]
    assert names("a/seq.1") == names("a/b/../seq.1/") == ["seq.1"]
    assert names("a/b/x.y.mp4", "a/b") == ["x.y"]


def test_names_never_collide(touch):
    touch("a/x.mp4", "b/x.mp4", "x.mp4", "X.avi", "summary.mp4", "episodes/1.png")
    assert names("a/x.mp4", "b/x.mp4") == names("a", "b") == ["a/x", "b/x"]
    assert names("x.mp4", "X.avi") == ["x.mp4", "X.avi"]
    assert names("summary.mp4", "episodes") == ["summary.mp4", "episodes-2"]


def test_any_paths_get_distinct_names_inside_the_output(touch):
    rng = np.random.default_rng(0)
    parts = ["a", "A", "a.mp4", "a.mp4-2", "a.avi", "..", "summary", "summary.mp4"]
    for _ in range(100):
        paths = [
            "/".join([*rng.choice(parts, rng.integers(3)), rng.choice(parts[:5])]) for _ in range(8)
        ]
        Path("m.csv").write_text("path\n" + "\n".join(paths))
        found = names("m.csv")
        assert len({name.lower() for name in found} - {"summary"}) == 8
        assert not any(".." in Path(name).parts or Path(name).is_absolute() for name in found)


CLEAN = "path,label,subject,Age\nclips/é a.mp4,happiness,007,31\nclips/b.mp4,sadness,S2,\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,,\n\n"),
        "Smile study; wave 2, final,,\n\n" + CLEAN + "# checked, twice\n",
        CLEAN.replace("path,label,subject", '"Path","LABEL","Subject"'),
        CLEAN.replace("happiness", "HAPPY").replace("sadness", "Sad"),
        CLEAN.replace("clips/", ".\\Clips\\").replace(".mp4", ".MP4"),
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_a_manifest_as_people_save_it(touch, text):
    touch("study/clips/é a.mp4", "study/clips/b.mp4")
    Path("study/m.csv").write_bytes(text.encode())
    first, second = find_clips(["study/m.csv"])
    assert (first.path, first.name) == (Path("study/clips/é a.mp4"), "clips/é a")
    assert first.columns == {"label": "happiness", "subject": "007", "Age": "31"}
    assert (second.path, second.label, second.subject) == (
        Path("study/clips/b.mp4"),
        "sadness",
        "S2",
    )


def test_a_lone_column_may_hold_commas(touch):
    Path("m.csv").write_text('path\na, b.mp4\n"c;d.mp4"\n')
    assert names("m.csv") == ["a, b", "c;d"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file,label\na.mp4,x\n", "column named 'path'"),
        (b"path,label\n", "lists no clips"),
        (b"path,label\na.mp4,x\n,y\n", "line 3: the path is empty"),
        (b"path,label\na,b.mp4,x\n", "line 2: has more cells"),
        (b'path,note\na.mp4,"5 inch\nb.mp4,x\n', "line 2 is never closed"),
        (b"path,label,Label\na.mp4,x,y\n", "two columns are named 'label'"),
        (b"path,start_s\na.mp4,1:30\n", "line 2: start_s must be a number of seconds"),
        (b"path,start_s,end_s\na.mp4,5,5\n", "line 2: end_s must be after start_s"),
        (b"path,face_index\na.mp4,0.5\n", "line 2: face_index must be a whole number"),
        (b'path,end_s\na.mp4,"1,500"\n', "ambiguous: write 1500 or 1,5000"),
        (b"path;start_s;end_s\na.mp4;0,5;1.500\n", "ambiguous: write 1500 or 1.5000"),
        (b"path\n\0\1\x81", "not text"),
    ],
)
def test_a_doubtful_manifest_is_refused_by_cause(touch, content, cause):
    Path("m.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        find_clips(["m.csv"])


def test_among_other_inputs_a_bad_manifest_or_an_empty_folder_fails_alone(touch):
    touch("a.mp4", "notes.txt", "empty/notes.md")
    video, notes, empty = find_clips(["a.mp4", "notes.txt", "empty"])
    assert video.fault is None
    assert "column named 'path'" in notes.fault
    assert "no videos or frames" in empty.fault


def test_the_longest_names_leave_room_for_our_suffixes(touch):
    long = ["é" * 124 + f"{index}.mp4" for index in range(2)]
    touch(*long)
    touch(*(f"out/{name}.overlay.mp4" for name in names(*long)))
    assert len(list(Path("out").iterdir())) == 2


def test_a_row_is_named_by_its_window_and_face_whatever_the_other_rows(touch):
    rows = ["a.mp4;;;", "a.mp4;0;2,5;", "a.mp4;2.5;;1", "a.mp4;NA;NA;0", "a.mp4;;9;ALL"]
    expected = ["a", "a.0-2.5s", "a.2.5-end.face1", "a.face0", "a.0-9s"]
    for count in range(1, 6):
        Path("m.csv").write_text("\n".join(["path;Start_s;end_s;face index", *rows[-count:]]))
        assert names("m.csv") == expected[-count:]
    assert [(clip.start_s, clip.end_s, clip.face_index) for clip in find_clips("m.csv")] == [
        (None, None, None),
        (0, 2.5, None),
        (2.5, None, 1),
        (None, None, 0),
        (None, 9, "all"),
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("path"),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.assign(path=frame["path"].map(Path)),
    ],
)
def test_a_dataframe_gives_what_its_file_gives(touch, change):
    Path("m.csv").write_text("path,label,end_s,face_index,Age\nc/a.mp4,Sad,1.5,1,\nc/b.mp4,,,,31\n")
    assert find_clips(change(pd.read_csv("m.csv"))) == find_clips("m.csv")


def test_images_of_several_sizes_are_a_clip_each(touch):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    for folder, last, exif in [("a", 30, b""), ("b", 31, b""), ("c", 30, sideways)]:
        Path("t", folder).mkdir(parents=True)
        Image.new("L", (20, 30)).save(f"t/{folder}/1.jpg")
        Image.new("L", (20, last)).save(f"t/{folder}/2.jpg", exif=exif)
    Image.new("L", (9, 9)).save("t/a/Folder.jpg")
    touch("t/a/3.jpg")
    assert names("t") == ["a", "b/1", "b/2", "c/1", "c/2"]


def test_a_link_to_itself_spoils_nothing_else(touch):
    touch("t/a.mp4")
    Path("t/loop").symlink_to("loop")
    Path("t/loop.mp4").symlink_to("loop.mp4")
    assert names("t") == ["a", "loop"]


def test_clips_on_several_windows_drives_are_named_by_drive(monkeypatch):
    windows = SimpleNamespace(**vars(os) | {"path": ntpath})
    monkeypatch.setattr(inputs, "os", windows)
    assert names("C:/a/x.mp4", "c:/b/x.mp4") == ["a/x", "b/x"]
    assert names("C:/a/x.mp4", "D:/a/x.mp4", "//nas/lab/x.mp4") == ["C/a/x", "D/a/x", "nas_lab/x"]


@pytest.mark.parametrize("form", ["cp1252", "utf-16", "xlsx"])
def test_a_manifest_as_excel_saves_it(touch, form):
    rows = [
        ["path", "subject", "end_s", "Day"],
        ["é a.mp4", "007", 2.5, date(2024, 5, 6)],
        ["b", 8],
    ]
    Path("clean.csv").write_text(
        "path,subject,end_s,Day\né a.mp4,007,2.5,2024-05-06\nb,8\n", "utf-8"
    )
    path = Path("m.xlsx" if form == "xlsx" else "m.txt")
    if form == "xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Notes, on a sheet of their own"])
        sheet = book.create_sheet()
        for row in [["A title"], [], *rows]:
            sheet.append([None, *row])
        book.save(path)
    else:
        path.write_bytes("".join("\t".join(map(str, row)) + "\r\n" for row in rows).encode(form))
    assert find_clips(path) == find_clips("clean.csv")


@pytest.mark.parametrize("content", [b"", b"path\na.mp4\n", b"PK\3\4" + bytes(99)])
def test_a_damaged_workbook_is_refused(touch, content):
    Path("m.xlsx").write_bytes(content)
    with pytest.raises(InputError, match="not a workbook"):
        find_clips("m.xlsx")
