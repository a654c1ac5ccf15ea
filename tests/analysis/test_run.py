"""`torchtrack run`, from the command line to the files."""

import errno
import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

import torchtrack as tt
from tests.analysis.commands import rows, run, stamp
from torchtrack.analysis import writing
from torchtrack.io.frames import open_clip
from torchtrack.io.video import VideoReader
from torchtrack.viz.overlay import OverlayWriter

CLASSES = ["anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral"]


def test_the_files_have_the_fixed_columns_and_the_results_values(here):
    assert run("smile.mp4") == 0
    [summary] = rows()
    fixed = "input output status message frames face neutral_frame peak_frame emotion"
    later = "duration tracked shots blinks face_x face_y intensity_mean intensity_sd intensity_max"
    start = [*fixed.split(), *CLASSES, *(f"share_{name}" for name in CLASSES), *later.split()]
    assert list(summary)[: len(start)] == start
    assert list(summary.values())[:7] == ["smile.mp4", "smile.csv", "ok", "", "20", "0", "0"]
    assert summary["emotion"] == "happiness"
    table = pd.read_csv("out/smile.csv")
    coordinates = [f"{name}_{axis}" for name in tt.POINT_NAMES for axis in "xy"]
    start = ["frame", "timestamp", "success", "confidence", *coordinates, "emotion", *CLASSES]
    units = [f"AU{unit:02}" for unit in (1, 2, 4, 5, 6, 7, 9, 10, 12, 15, 17, 20, 23, 25, 26, 45)]
    measures = ["intensity", "brow_height", "eye_opening", "mouth_width", "mouth_opening"]
    seen, angles = ["shot", "eyes_visible", "mouth_visible"], ["yaw", "pitch", "roll"]
    assert list(table) == [*start, *measures, *seen, *angles, *units, "blink", "asymmetry"]
    for name in (*measures, *angles, *units):
        statistics = [float(summary[f"{name}_{kind}"]) for kind in ("mean", "sd", "max")]
        assert statistics == pytest.approx(table[name].agg(["mean", "std", "max"]), abs=1e-3)
    counts = [float(summary[name]) for name in later.split()[:6]]
    place = [table[coordinates[axis::2]].mean(axis=1).median() for axis in (0, 1)]
    assert counts == pytest.approx([20 / 30, 1, 1, 0, *place], rel=1e-3)
    expected = tt.analyze(["smile.mp4"])[0].to_dataframe()
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-3)
    smiling = table[table["emotion"] == "happiness"]
    assert float(summary["share_happiness"]) == pytest.approx(len(smiling) / 20, abs=1e-3)
    [episode] = rows("episodes.csv")
    assert (episode["clip"], episode["emotion"]) == ("smile.mp4", "happiness")
    frames = [smiling.index[0], int(summary["peak_frame"]), smiling.index[-1]]
    times = [float(episode[name]) for name in ("onset", "peak", "offset")]
    assert times == table["timestamp"][frames].tolist()


def test_each_failure_gets_a_status_and_one_line(here, capsys):
    assert run("gone.mp4", "junk.mp4", "wall.mp4", "cut.mp4", "smile.mp4") == 1
    summary = rows()
    statuses = ["unreadable", "unreadable", "no_face", "truncated", "ok"]
    assert [row["status"] for row in summary] == statuses
    assert [row["output"] for row in summary] == ["", "", "wall.csv", "cut.csv", "smile.csv"]
    causes = ["gone.mp4: no such file", "junk.mp4: not a video", "wall.mp4: no face", "cut off"]
    for line, cause in zip(capsys.readouterr().err.splitlines(), causes, strict=True):
        assert cause in line
    assert 5 < len(rows("cut.csv")) == int(summary[3]["frames"]) < 20
    assert list(rows("wall.csv")[5].values())[2:] == ["0", "0.0000", *[""] * 49, *"000", *[""] * 21]


def test_a_manifests_columns_reach_the_summary_as_text(here):
    Path("é 顔").mkdir()
    shutil.copy("smile.mp4", "é 顔/=1+1.mp4")
    text = "Study 1\nPath;Label;Subject;emotion;Score\né 顔\\=1+1.mp4;HAPPY;007;=cmd();-1,5\n"
    Path("m.csv").write_text(text, encoding="utf-8-sig")
    assert run("m.csv") == 0
    [row] = rows()
    assert list(row.items())[23:27] == [
        ("label", "happiness"),
        ("subject", "007"),
        ("manifest_emotion", "'=cmd()"),
        ("Score", "-1,5"),
    ]
    assert (row["emotion"], len(rows(row["output"]))) == ("happiness", 20)


def test_a_baseline_supplies_the_neutral_face(here):
    lines = ["path,baseline", "held.mp4,rest.mp4", "held.mp4,", "held.mp4,wall.mp4", "held.mp4,x"]
    Path("m.csv").write_text("\n".join(lines))
    assert run("m.csv") == 1
    based, alone, faceless, missing = rows()
    assert (based["emotion"], based["neutral_frame"]) == ("happiness", "")
    assert float(based["mouth_width_mean"]) > 5
    assert based["mouth_width_mean"] != alone["mouth_width_mean"]
    assert faceless["status"] == missing["status"] == "unreadable"
    assert "baseline" in faceless["message"]
    assert "baseline" in missing["message"]


def test_a_wrong_point_file_fails_only_its_clip(here, smile):
    np.savetxt("surprise.txt", smile.points[0, :17])
    assert run("smile.mp4", "surprise.mp4", "rest.mp4", "--points", ".") == 1
    good, short, missing = rows()
    assert float(rows(good["output"])[0]["lip_top_x"]) == pytest.approx(
        smile.points[0, 14, 0], abs=0.01
    )
    assert "has 17 points" in short["message"]
    assert "points" in missing["message"]


def test_the_overlay_shows_the_points_and_goes_when_it_is_stale(here, smile):
    assert run("smile.mp4", "--overlay") == 0
    with open_clip("out/smile.overlay.mp4", colour=True) as reader:
        frames = reader.read(99)[0]
    assert len(frames) == 20
    last = rows("smile.csv")[-1]
    x, y = (round(float(last[f"eye_outer_left_{axis}"])) for axis in "xy")
    blueness = [int(each[-1][y, x, 2]) - int(each[-1][y, x, 0]) for each in (frames, smile.frames)]
    assert blueness[0] > blueness[1] + 40
    assert run("smile.mp4", "--seed", "1") == 0
    assert not Path("out/smile.overlay.mp4").exists()


def test_only_what_is_missing_or_changed_is_done_again(here):
    run("smile.mp4", "rest.mp4")
    before, kept = Path("out/smile.csv").read_bytes(), stamp("rest.csv")
    Path("out/smile.csv").unlink()
    run("smile.mp4", "rest.mp4")
    assert (Path("out/smile.csv").read_bytes(), stamp("rest.csv")) == (before, kept)
    shutil.copy2("surprise.mp4", "smile.mp4")
    run("smile.mp4", "rest.mp4")
    assert (rows()[0]["emotion"], stamp("rest.csv")) == ("surprise", kept)
    for options in (["--particles", "48"], ["--particles", "48", "--neutral-frame", "2"]):
        before = Path("out/rest.csv").read_bytes()
        run("smile.mp4", "rest.mp4", *options)
        assert Path("out/rest.csv").read_bytes() != before


@pytest.mark.parametrize(
    ("error", "code", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 1, "No space"),
        (KeyboardInterrupt, 130, "interrupted"),
    ],
)
def test_it_carries_on_after_a_full_disk_or_ctrl_c(here, monkeypatch, capsys, error, code, cause):
    write_columns = writing.write_columns

    def fail_on_the_second_clip(path, columns, decimals):
        write_columns(path, columns, decimals)
        if any(Path("out").glob("*.csv")):
            raise error

    with monkeypatch.context() as patch:
        patch.setattr(writing, "write_columns", fail_on_the_second_clip)
        assert run("smile.mp4", "rest.mp4") == code
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    [finished] = [path.name for path in Path("out").glob("[!.]*")]
    kept = stamp(finished)
    assert run("smile.mp4", "rest.mp4") == 0
    assert (len(rows("smile.csv")), len(rows("rest.csv")), stamp(finished)) == (20, 6, kept)


@pytest.mark.parametrize("name", ["smile.csv", "summary.csv", "report.html"])
def test_someone_elses_file_is_never_replaced(here, capsys, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert run("smile.mp4") == 1
    assert f"{name}: torchtrack did not write this" in capsys.readouterr().err
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "junk.mp4"], "junk.mp4"),
        (["--device", "tpu"], "tpu"),
        (["--neutral-frame", "20"], "neutral frame"),
        (["--points", "gone.pts"], "gone.pts"),
        (["-o", "junk.mp4"], "must be a folder"),
    ],
)
def test_a_wrong_option_gets_one_line(here, capsys, arguments, cause):
    assert run("smile.mp4", *arguments) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_damaged_record_gets_a_clear_error(here, capsys):
    run("rest.mp4")
    next(Path("out/.torchtrack/clips").iterdir()).write_bytes(b"junk")
    assert run("rest.mp4") == 1
    assert "damaged; delete it" in capsys.readouterr().err


def test_parts_writes_boxes_and_treats_bad_input_alike(here, smile, capsys):
    assert run("smile.mp4", "wall.mp4", "junk.mp4", "--overlay", command="parts") == 1
    assert [row["status"] for row in rows()] == ["ok", "no_face", "unreadable"]
    last = rows("smile.csv")[-1]
    boxes = [f"{part}_{axis}" for part in ("upper_left", "upper_right", "lips") for axis in "xywh"]
    assert list(last)[:17] == ["frame", "timestamp", "success", "model", "score", *boxes]
    assert last["model"] in ("three", "five")
    x, y, width, height = (float(last[f"lips_{axis}"]) for axis in "xywh")
    np.testing.assert_allclose(
        [x + width / 2, y + height / 2], smile.points[-1, 14:].mean(0), atol=5
    )
    assert set(list(rows("wall.csv")[0].values())[3:-1]) == {""}
    assert Path("out/smile.overlay.mp4").exists()
    assert run("smile.mp4") == 1
    assert "a result of `torchtrack parts`" in capsys.readouterr().err


def test_many_missing_paths_print_a_few_lines(here, capsys):
    Path("m.csv").write_text("path\n" + "".join(f"gone/{n}.mp4\n" for n in range(2000)))
    assert run("m.csv") == 1
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) + len(printed.err.splitlines()) < 30
    assert "and 1,990 more failures" in printed.err
    assert len(rows()) == 2000


@pytest.mark.parametrize("stage", ["tracking", "reading", "overlay"])
@pytest.mark.parametrize(
    ("error", "cause"), [(MemoryError(), "not enough memory"), (cv2.error("odd"), "odd")]
)
def test_any_fault_in_one_file_spares_the_others(here, monkeypatch, stage, error, cause):
    owner, name, is_bad = {
        "tracking": (VideoReader, "pictures", lambda reader, *_: reader.length == 10),
        "reading": (tt.EmotionClassifier, "read", lambda _, tracks: len(tracks) == 10),
        "overlay": (OverlayWriter, "write", lambda _, __, faces: len(faces[0].tracks) == 10),
    }[stage]
    sound = getattr(owner, name)

    def faulty(*arguments, **options):
        if is_bad(*arguments):
            raise error
        return sound(*arguments, **options)

    shutil.copy("rest.mp4", "again.mp4")
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, faulty)
        assert run("rest.mp4", "held.mp4", "again.mp4", "--overlay") == 1
    assert [row["status"] for row in rows()] == ["ok", "unreadable", "ok"]
    assert cause in rows()[1]["message"]
    assert not Path("out/held.csv").exists()
    assert run("rest.mp4", "held.mp4", "again.mp4", "--overlay") == 0


def test_a_frame_folder_has_its_files_names_and_the_given_rate(here, smile):
    Path("frames").mkdir()
    for number, frame in enumerate(smile.frames[:3]):
        cv2.imwrite(f"frames/=f{number}.png", frame[..., ::-1])
    assert run("frames", "--fps", "10") == 0
    cells = [(row["file"], float(row["timestamp"])) for row in rows(rows()[0]["output"])]
    assert cells == [("'=f0.png", 0), ("'=f1.png", 0.1), ("'=f2.png", 0.2)]
    Path("frames/=f2.png").rename("frames/=f3.png")
    assert run("frames", "--fps", "10") == 0
    assert rows(rows()[0]["output"])[2]["file"] == "'=f3.png"


def test_the_baseline_option_serves_every_clip(here):
    assert run("held.mp4", "--baseline", "rest.mp4") == 0
    [row] = rows()
    assert (row["emotion"], row["neutral_frame"]) == ("happiness", "")
    assert float(row["mouth_width_mean"]) > 5
