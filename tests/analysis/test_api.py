import cv2
import matplotlib
import numpy as np
import pytest
import torch

import torchtrack as tt
from torchtrack.analysis import methods
from torchtrack.errors import NetworksUnavailableError


def test_a_video_and_its_array_give_the_true_points_and_emotion(here, smile):
    for result in tt.analyze(["smile.mp4", smile.frames]):
        assert (result.status, result.emotion) == ("ok", "happiness")
        assert sum(result.probabilities.values()) == pytest.approx(1, abs=1e-4)
        table = result.to_dataframe()
        np.testing.assert_allclose(table["timestamp"], np.arange(20) / 30, atol=1e-4)
        np.testing.assert_allclose(
            table[["mouth_left_x", "mouth_left_y"]], smile.points[:, 16], atol=4
        )
        assert table["emotion"].iloc[[0, -1]].tolist() == ["neutral", "happiness"]
        assert table["mouth_width"].iloc[-1] > 5


def test_a_bad_file_warns_and_spares_the_others(here):
    with pytest.warns(UserWarning, match="junk.mp4: not a video"):
        junk, good = tt.analyze(["junk.mp4", "surprise.mp4"])
    assert (junk.status, junk.emotion, len(junk.to_dataframe())) == ("unreadable", None, 0)
    assert good.emotion == "surprise"


def test_a_wrong_array_raises(smile):
    with pytest.raises(tt.InputError, match="shape"):
        tt.analyze([smile.frames[None, None]])


@pytest.mark.parametrize("kind", ["file", "list of files", "list of arrays"])
def test_given_points_are_the_first_frames(here, smile, kind):
    points = {
        "file": "smile.txt",
        "list of files": ["smile.txt"],
        "list of arrays": smile.points[:1],
    }
    [result] = tt.analyze(["smile.mp4"], points=points[kind], reanchor=False)
    np.testing.assert_allclose(result.tracks.points[0], smile.points[0], atol=0.01)


def test_given_points_need_no_networks(here, monkeypatch):
    def unavailable(name):
        raise NetworksUnavailableError("no networks")

    monkeypatch.setattr(methods, "read_network", unavailable)
    with pytest.warns(UserWarning, match="without re-anchoring"):
        assert tt.analyze(["smile.mp4"], points="smile.txt")[0].emotion == "happiness"
    with pytest.raises(NetworksUnavailableError):
        tt.analyze(["smile.mp4"])


def test_plot_draws_each_class_over_time(here):
    matplotlib.use("agg")
    [result] = tt.analyze("smile.mp4")
    upper, lower = result.plot().axes
    table = result.to_dataframe()
    line = next(line for line in upper.lines if line.get_label() == "happiness")
    np.testing.assert_allclose(line.get_xydata(), table[["timestamp", "happiness"]], atol=1e-3)
    np.testing.assert_allclose(lower.lines[0].get_ydata(), table["confidence"], atol=1e-3)


def test_views_and_frame_folders_give_the_same_points_as_a_clean_array(here, smile):
    frames = smile.frames[:6]
    (here / "frames").mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(f"frames/{index + 7}.png", frame[..., ::-1])
    reversed_view = np.ascontiguousarray(frames[:, ::-1, ::-1, ::-1])[:, ::-1, ::-1, ::-1]
    planar = torch.from_numpy(frames).permute(0, 3, 1, 2).contiguous().permute(0, 2, 3, 1)
    clean, *others = tt.analyze([frames, reversed_view, planar, "frames"], device="cpu")
    for other in others:
        np.testing.assert_allclose(other.tracks.points, clean.tracks.points, atol=0.3)


def test_one_clip_needs_no_list_and_takes_a_rate(smile):
    [result] = tt.analyze(smile.frames[:4], points=smile.points[0].tolist(), fps=10, reanchor=False)
    assert result.tracks.timestamps.tolist() == [0, 0.1, 0.2, 0.3]
    assert result.summary()["duration"] == 0.4
    np.testing.assert_allclose(result.tracks.points[0], smile.points[0], atol=0.01)


@pytest.mark.parametrize("kind", ["path", "array", "tracks", "list"])
def test_a_baseline_supplies_the_neutral_face(here, smile, kind):
    rest = smile.frames[[0] * 3]
    baseline = {"path": "rest.mp4", "array": rest, "list": [rest]}.get(kind)
    if kind == "tracks":
        baseline = tt.PointTracker().track(rest)
    [result] = tt.analyze("held.mp4", baseline=baseline)
    assert (result.emotion, result.summary()["neutral_frame"]) == ("happiness", None)
    assert result.summary()["mouth_width_mean"] > 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"particles": 8}, "'particles'"),
        ({"face": "both"}, "'both'"),
        ({"model": 3}, "int"),
        ({"baseline": ["a", "b"]}, "each of 1 clips; got 2"),
        ({"baseline": 3}, "int"),
        ({"points": np.ones((68, 2))}, "got 68"),
    ],
)
def test_a_wrong_keyword_is_an_input_error(options, cause):
    with pytest.raises(tt.InputError, match=cause):
        tt.analyze("never opened.mp4", **options)


def test_many_failures_give_a_few_warnings():
    with pytest.warns(UserWarning, match="no such file|more clips") as caught:
        results = tt.analyze([f"gone/{number}.mp4" for number in range(500)])
    assert (len(results), len(caught)) == (500, 11)
