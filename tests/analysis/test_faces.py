"""Clips with several people."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import torchtrack as tt
from tests.analysis.commands import rows, run, stamp
from torchtrack.io.encode import write_video
from torchtrack.io.frames import open_clip

MIDDLE = 180  # the x between the two people of pair.mp4


def test_each_person_gets_a_row_a_table_and_a_place_in_one_overlay(here):
    assert run("pair.mp4", "--face", "all", "--overlay") == 0
    summary = pd.read_csv("out/summary.csv")
    assert summary["output"].tolist() == ["pair.face0.csv", "pair.face1.csv"]
    assert summary["face"].tolist() == [0, 1]
    assert summary["emotion"].tolist() == ["happiness", "neutral"]
    assert summary["tracked"].tolist() == [1, 0.6]
    assert (summary["face_x"] > MIDDLE).tolist() == [True, False]
    assert {(row["face"], row["output"]) for row in rows("episodes.csv")} == {
        ("0", "pair.face0.csv")
    }
    [overlay] = Path("out").glob("*.mp4")
    with open_clip(overlay, colour=True) as reader:
        image = reader.read(99)[0][-1].astype(int)
    for name, result in zip(summary["output"], tt.analyze("pair.mp4", face="all"), strict=True):
        table = pd.read_csv(f"out/{name}")
        pd.testing.assert_frame_equal(table, result.to_dataframe(), check_dtype=False, atol=1e-3)
        x, y = result.tracks.points[-1, 4].round().int()
        assert image[y, x, 2] > image[y, x, 0] + 20
        assert f"<mark>face {result.face}</mark>" in Path("out/report.html").read_text("utf-8")
    kept = stamp("pair.face1.csv")
    assert run("pair.mp4", "--face", "all") == 0
    assert (len(rows()), stamp("pair.face1.csv")) == (2, kept)
    shutil.copy("smile.mp4", "pair.mp4")
    table = Path("out/pair.face1.csv").read_bytes()
    Path("out/pair.face1.csv").write_bytes(table + b"my note")
    assert run("pair.mp4", "--face", "all") == 1
    Path("out/pair.face1.csv").write_bytes(table)
    assert run("pair.mp4", "--face", "all") == 0
    assert [path.name for path in Path("out").glob("pair*")] == ["pair.face0.csv"]


def test_a_run_for_another_face_keeps_the_first_ones_files(here, capsys):
    assert run("pair.mp4", "--face", "1", "--overlay") == 0
    assert "2 faces: followed face 1" in rows()[0]["message"]
    kept = stamp("pair.csv"), stamp("pair.overlay.mp4")
    for face in ("0", "all"):
        assert run("pair.mp4", "--face", face, "--overlay") == 0
        assert rows()[0]["output"] == "pair.face0.csv"
        assert "another face" in capsys.readouterr().out
        assert (stamp("pair.csv"), stamp("pair.overlay.mp4")) == kept
    assert float(rows("pair.csv")[-1]["lip_top_x"]) < MIDDLE
    assert float(rows("pair.face0.csv")[-1]["lip_top_x"]) > MIDDLE


def test_a_faces_table_takes_no_other_clips_name(here):
    shutil.copy("rest.mp4", "pair.face1.mp4")
    Path("m.csv").write_text("path,face_index\npair.mp4,all\npair.face1.mp4,\n")
    assert run("m.csv") == 0
    assert [len(rows(row["output"])) for row in rows()] == [20, 20, 6]


@pytest.mark.parametrize("command", ["run", "parts"])
def test_a_manifest_picks_faces_and_windows(here, command):
    lines = ["path,face_index,end_s", "pair.mp4,1,", "pair.mp4,0,", "pair.mp4,2,"]
    Path("m.csv").write_text("\n".join([*lines, "pair.mp4,all,0.2", "wall.mp4,all,"]))
    assert run("m.csv", command=command) == 1
    summary = rows()
    assert [row["face"] for row in summary] == ["1", "0", "", "0", ""]
    assert [row["frames"] for row in summary] == ["20", "20", "20", "6", "6"]
    assert float(summary[0]["face_x"]) < MIDDLE < float(summary[1]["face_x"])
    assert (summary[2]["status"], "only 2" in summary[2]["message"]) == ("no_face", True)
    assert {row["success"] for row in rows(summary[2]["output"])} == {"0"}


def test_a_baseline_or_neutral_frame_serves_only_those_who_are_in_it(here):
    with open_clip("pair.mp4", colour=True) as reader:
        alone = np.array(reader.read(3)[0])
    there, late = tt.analyze("pair.mp4", face="all", baseline=alone)
    assert (there.message, there.reading.neutral_frame) == ("", None)
    assert "nobody is in this place" in late.message
    there, late = tt.analyze("pair.mp4", face="all", neutral_frame=2)
    assert (there.reading.neutral_frame, late.status) == (2, "ok")
    assert "not in frame 2" in late.message


def test_several_shots_and_a_mostly_absent_face_are_told(here, smile):
    face, nobody = smile.frames[[0] * 5], np.zeros_like(smile.frames[[0] * 40])
    write_video("away.mp4", [*face, *nobody, *face], quality=14)
    assert run("away.mp4") == 0
    [row] = rows()
    assert (row["shots"], row["tracked"]) == ("2", "0.2")
    assert "only 10 of 50 frames; 2 shots" in row["message"]
    assert [row["shot"] for row in rows("away.csv") if row["success"] == "1"] == [*"0000011111"]


def test_the_face_whose_points_are_given_comes_first_among_all(here, smile):
    given, other = tt.analyze("pair.mp4", face="all", points=smile.points[0] + [MIDDLE, 0])
    assert (given.face, other.face) == (0, 1)
    np.testing.assert_allclose(given.tracks.points[0, :, 1], smile.points[0, :, 1], atol=0.01)
    assert other.summary()["face_x"] < MIDDLE
