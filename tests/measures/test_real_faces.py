import numpy as np
import pandas as pd
import pytest

from experiments.benchmarks.measures import against, jitter, noisy_still, score_blinks, track
from experiments.models.fit_typical_face import read_rgb
from torchtrack import analyze
from torchtrack.io.pointfiles import read_points
from torchtrack.landmarks import eye_distance


def test_talking_faces_blinks_smile_and_pose(data):
    [result] = analyze(data / "talkingface" / "talkingface.mp4")
    ours, theirs = result.to_dataframe(), pd.read_csv(data / "mediapipe" / "talkingface.csv")
    marked = pd.read_csv(data / "talkingface" / "points.csv")["blink"]
    assert score_blinks(ours["blink"].to_numpy(), marked.to_numpy()) == (3, 3, 0)
    # The network moves the eye corners in a blink, which must not pass for raised brows.
    assert ours["AU45"][170] > 2.5
    assert ours.loc[170, ["AU01", "AU02"]].max() < 1
    assert ours["AU12"].corr(theirs["mouthSmileLeft"]) > 0.9
    assert ours["pitch"].corr(theirs["pitch"]) > 0.9
    assert jitter(ours["yaw"]) < jitter(theirs["yaw"])


def test_the_angles_signs_are_pointing04s(data):
    names = ["pitch+00_yaw+30", "pitch+00_yaw-30", "pitch+30_yaw+00", "pitch-30_yaw+00"]
    pose = against(track(data / "pointing04" / f"p02_{name}.jpg" for name in names), None)
    np.testing.assert_allclose(pose["yaw"], [30, -30, 0, 0], atol=8)
    assert pose["pitch"][2] > 8
    assert pose["pitch"][3] < -8


def test_a_lone_photographs_smile_is_found(data):
    neutral, happy = (
        against(track(sorted((data / "imm").glob(f"*-{kind}?.jpg"))[:6]), None) for kind in "12"
    )
    assert neutral["AU12"].median() < 1 < happy["AU12"].median()
    assert (happy["AU12"] > neutral["AU12"]).all()


def test_the_chin_and_the_jaw_lie_on_imms_marks(data):
    path = data / "imm" / "01-1m.jpg"
    [result] = analyze(path)
    marks = np.loadtxt(path.with_suffix(".asf"), skiprows=16, usecols=(2, 3), max_rows=13) * (
        640,
        480,
    )
    gaps = np.linalg.norm(result.points68[0, 3:14, None] - marks, axis=2).min(1)
    unit = eye_distance(read_points(path.with_suffix(".asf")))
    assert gaps[5] < 0.12 * unit
    assert gaps.mean() < 0.12 * unit


@pytest.mark.parametrize("person", ["004", "031"])
def test_a_still_noisy_face_shows_nothing(data, person):
    [result] = analyze(
        noisy_still(read_rgb(data / "london" / "neutral" / f"{person}.jpg"), 8, 0, 30)
    )
    assert np.max(list(result.movements.action_units.values())) < 0.5
    assert result.movements.blinks == 0
