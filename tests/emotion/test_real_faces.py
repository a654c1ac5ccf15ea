import numpy as np
import pytest

import torchtrack as tt
from experiments.benchmarks import emotion_checks as checks
from torchtrack.io.frames import open_clip


def test_london_smiles_are_happiness(data):
    neutral, smiling = checks.london_smiles(data, step=2)
    assert len(neutral) > 30
    assert (checks.name_pairs(neutral, smiling) == "happiness").mean() >= 0.9
    raised = checks.with_raised_brows(smiling)
    assert (checks.name_pairs(neutral, raised) == "happiness").mean() >= 0.75


def test_a_closed_mouth_is_not_surprise_though_it_drops(data):
    [tracks] = tt.PointTracker().track([data / "clips" / "expressions-1.mp4"])
    labels = tt.EmotionClassifier.pretrained().read(tracks).labels
    assert set(labels[70:90]) == {"surprise"}  # the mouth is wide open
    assert "surprise" not in [*labels[20:40], *labels[165:]]


@pytest.mark.parametrize("marked", [True, False])
def test_imm_head_turns_are_neutral(data, marked):
    labels = checks.name_pairs(*checks.imm_pairs(data, (3, 4), marked=marked))
    assert len(labels) == 80
    assert (labels == "neutral").mean() >= 0.9


def test_talking_face_is_neutral_outside_its_smile(data):
    assert (checks.talking_face(data) == "neutral").mean() >= 0.9


def test_the_smile_clips_are_happiness(data):
    tracks = tt.PointTracker().track([data / "clips" / f"smile-{index}.mp4" for index in (1, 2)])
    assert tt.EmotionClassifier.pretrained().predict(tracks) == ["happiness"] * 2


def test_a_real_clip_that_starts_in_a_smile_is_happiness(data):
    with open_clip(data / "clips" / "smile-2.mp4") as reader:
        frames = np.stack(reader.read(100)[0][45:])
    reading = tt.EmotionClassifier.pretrained().read(tt.PointTracker().track([frames])[0])
    assert (reading.emotion, reading.message) == ("happiness", "")
    assert reading.neutral_frame > 20 > reading.peak_frame
