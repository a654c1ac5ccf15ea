"""A manifest's windows and columns, and the walk-through in the docs."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

import torchtrack as tt
from tests.analysis.commands import rows, run, stamp
from torchtrack.cli import main
from torchtrack.io.frames import open_clip
from torchtrack.io.video import VideoReader

DOCS = Path(__file__).parents[2] / "docs"
MANIFEST = """path,start_s,end_s,stimulus,duration
session.mp4,2,3,joke,long
session.mp4,,0.5,blank,short
session.mp4,0.033333,0.1,flash,short
"""


def test_windows_are_cut_from_one_reading_of_the_whole_recording(here, monkeypatch):
    [whole] = tt.analyze("session.mp4")
    opened, start = [], VideoReader.__init__

    def counted(reader, path, **options):
        opened.append(path)
        start(reader, path, **options)

    monkeypatch.setattr(VideoReader, "__init__", counted)
    Path("m.csv").write_text(MANIFEST)
    assert run("m.csv") == 0
    assert len(opened) == 1
    summary = pd.read_csv("out/summary.csv")
    assert summary["emotion"].tolist() == ["happiness", "neutral", "neutral"]
    assert summary["duration"].tolist() == pytest.approx([1, 0.5, 2 / 30], abs=1e-3)
    assert summary["manifest_duration"].tolist() == ["long", "short", "short"]
    assert summary["neutral_frame"][0] < 35
    assert 60 <= summary["peak_frame"][0] < 90
    for row, frames in zip(summary.itertuples(), [(60, 90), (0, 15), (1, 3)], strict=True):
        table, expected = pd.read_csv(f"out/{row.output}"), whole.to_dataframe()[slice(*frames)]
        expected = expected.reset_index(drop=True)
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-3)
        assert row.AU12_mean == pytest.approx(expected["AU12"].mean(), abs=1e-3)
    [episode] = rows("episodes.csv")
    cells = [episode[name] for name in ("stimulus", "duration", "onset_frame", "offset_frame")]
    assert cells == ["joke", "long", "60", "89"]


def test_a_new_row_leaves_the_others_and_each_overlay_shows_its_window(here):
    Path("m.csv").write_text(MANIFEST)
    assert run("m.csv", "--overlay") == 0
    kept = stamp("session.2-3s.csv")
    Path("m.csv").write_text(MANIFEST + "session.mp4,3,9,late,\nsession.mp4,20,30,never,\n")
    assert run("m.csv", "--overlay") == 1
    *_, late, never = rows()
    assert (late["status"], "end at 3.30 s" in late["message"]) == ("ok", True)
    assert (never["status"], "no frame from 20 s" in never["message"]) == ("unreadable", True)
    assert stamp("session.2-3s.csv") == kept
    with open_clip("session.mp4") as reader:
        source = np.array(reader.read(999)[0], float)
    for row in rows()[:4]:
        frames = [int(each["frame"]) for each in rows(row["output"])]
        with open_clip("out/" + row["output"].replace(".csv", ".overlay.mp4")) as reader:
            drawn = np.array(reader.read(999)[0], float)
        assert len(drawn) == len(frames)
        for end in (0, -1):  # no other frame of the source is clearly more like it
            errors = np.abs(source - drawn[end])[:, 30:].mean((1, 2))
            assert errors[frames[end]] < errors.min() + 0.3


def test_a_dataframe_is_a_manifest_whose_columns_reach_the_results(here):
    Path("m.csv").write_text(MANIFEST)
    run("m.csv")
    results = tt.analyze(pd.read_csv("m.csv"))
    assert [each.manifest["stimulus"] for each in results] == ["joke", "blank", "flash"]
    assert set(results[0].to_dataframe()["stimulus"]) == {"joke"}
    pd.DataFrame([each.summary() for each in results]).to_csv("python.csv", index=False)
    written = pd.read_csv("out/summary.csv").drop(columns="output")
    pd.testing.assert_frame_equal(pd.read_csv("python.csv"), written)


def test_the_walk_through_runs(here):
    matplotlib.use("agg")
    Path("recordings").mkdir()
    for name in ("p01", "p02"):
        shutil.copy("session.mp4", f"recordings/{name}.mp4")
    names = {}
    text = (DOCS / "study.md").read_text("utf-8")
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "csv":
            Path("study.csv").write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            with pytest.raises(SystemExit) as exit:
                main([*shlex.split(code)[1:], "--workers", "1"])
            assert exit.value.code == 0
    assert (names["smiles"]["joke"] > names["smiles"]["blank"] + 1).all()
    assert Path("smiles.png").exists()
    assert names["frames"].groupby("stimulus").size().to_dict() == {"blank": 60, "joke": 120}
    assert names["table"]["AU12_mean"].tolist() == names["summary"]["AU12_mean"].tolist()
