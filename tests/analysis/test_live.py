import gc
import re
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

import torchtrack as tt
from torchtrack.synthetic import make_clip

PAGE = (Path(__file__).parents[2] / "docs" / "live.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def smile():
    return make_clip("happiness", frames=40, size=(240, 320), seed=1).frames


def test_rows_are_those_of_a_clips_csv(smile):
    live = tt.LiveAnalyzer()
    rows = pd.DataFrame(map(live.update, smile))
    whole = tt.analyze(smile, causal=True)[0].to_dataframe()
    assert list(rows) == list(whole)
    same = ["frame", "timestamp", "success", "shot", "mouth_left_x", "lip_top_y"]
    np.testing.assert_allclose(rows[same], whole[same], atol=1e-3)
    close = ["yaw", "pitch", "roll", "mouth_width", "AU12"]
    assert (rows[close] - whole[close]).abs().mean().max() < 1
    assert rows["emotion"].iloc[[0, -1]].tolist() == ["neutral", "happiness"]


def test_a_frame_with_nobody_gives_an_empty_row_and_reset_starts_anew(smile):
    live = tt.LiveAnalyzer(fps=10)
    first = live.update(smile[0])
    empty = live.update(np.zeros_like(smile[0]))
    assert (empty["frame"], empty["timestamp"], empty["success"], empty["emotion"]) == (
        1,
        0.1,
        0,
        None,
    )
    assert np.isnan([empty["yaw"], empty["AU12"], empty["lip_top_x"], empty["blink"]]).all()
    live.reset()
    assert live.update(smile[0]) == first


def test_each_person_gets_a_row_and_a_neutral_face_of_their_own(smile):
    live = tt.LiveAnalyzer(face="all")
    for frame in smile:
        rows = live.update(np.hstack([smile[0], frame]))
    rows.sort(key=lambda row: row["lip_top_x"])
    assert [row["emotion"] for row in rows] == ["neutral", "happiness"]
    assert rows[0]["AU12"] < 0.5 < 1 < rows[1]["AU12"]


def test_a_refused_frame_or_time_leaves_the_stream_as_it_was(smile):
    live = tt.LiveAnalyzer()
    assert live.update(smile[0], 100.5)["timestamp"] == 100.5
    for timestamp in (100, float("nan"), "now"):
        with pytest.raises(tt.InputError, match="timestamp"):
            live.update(smile[1], timestamp)
    with pytest.raises(tt.InputError):
        live.update(None)
    assert live.update(smile[1], 101)["frame"] == 1
    for settings in ({"neutral_frame": 0}, {"particles": 3}, {"model": 3}):
        with pytest.raises(tt.InputError):
            tt.LiveAnalyzer(**settings)


def test_no_frames_pile_up(smile):
    def kept():
        gc.collect()
        return sum(type(each) is tt.Tracks for each in gc.get_objects())

    live, before = tt.LiveAnalyzer(fps=1), kept()
    for _ in range(150):
        live.update(smile[0])
    assert kept() - before < 70


def test_the_pages_webcam_example_runs(smile, tmp_path, monkeypatch):
    class Camera:
        def __init__(self, number):
            self.frames = iter(smile[..., ::-1])

        def isOpened(self):
            return True

        def read(self):
            frame = next(self.frames, None)
            return frame is not None, frame

        def release(self):
            self.frames = None

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    [example] = [
        code for code in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if "cv2" in code
    ]
    exec(example, {})
    rows = pd.read_csv("live.csv")
    assert len(rows) == len(smile)
    assert rows["emotion"].iloc[-1] == "happiness"
