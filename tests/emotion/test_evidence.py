import numpy as np
import pytest

from torchtrack.emotion import evidence
from torchtrack.emotion.neutral import choose_neutral
from torchtrack.landmarks import INDEX
from torchtrack.synthetic import EMOTIONS
from torchtrack.synthetic.faces import face_model

CLASSES = (*EMOTIONS, "neutral")


def sure_of(name, chance):
    return np.where(np.array(CLASSES) == name, chance, (1 - chance) / 6)


def joined(appearance, motion, *, say=1.0, talk=0.0):
    numbers = {"say": np.array([say]), "against": np.zeros(1), "talk": np.array([talk])}
    return evidence.join(appearance[None], motion[None], sure_of("neutral", 0.97), **numbers)[0]


@pytest.mark.parametrize("emotion", ["anger", "disgust", "fear", "sadness"])
def test_motion_overrules_a_neutral_look_unless_the_head_has_turned_or_the_mouth_talks(emotion):
    looks, moves = sure_of("neutral", 0.97), sure_of(emotion, 0.6)
    assert CLASSES[joined(looks, moves).argmax()] == emotion
    [turned] = evidence.steadiness(np.array([[20.0, 5, 0]]))
    assert CLASSES[joined(looks, moves, say=turned).argmax()] == "neutral"
    assert CLASSES[joined(looks, moves, talk=20).argmax()] == "neutral"


@pytest.mark.parametrize("moves", ["fear", "neutral", "surprise"])
def test_a_plain_laugh_is_happiness_whatever_motion_says(moves):
    looks = np.array([1, 0.1, 0.3, 9990, 2, 3, 3.6]) / 1e4
    assert CLASSES[joined(looks, sure_of(moves, 0.99)).argmax()] == "happiness"


@pytest.mark.parametrize("seed", range(5))
def test_with_no_say_motion_changes_nothing(seed):
    looks, moves = np.random.default_rng(seed).dirichlet(np.ones(7), 2)
    np.testing.assert_allclose(joined(looks, moves, say=0), looks)


@pytest.mark.parametrize("fps", [12, 30, 120])
def test_syllables_are_speech_and_one_opening_of_the_mouth_is_not(fps):
    clock = np.arange(0, 4, 1 / fps)
    syllables = 25 + 5 * np.sin(2 * np.pi * 3 * clock)
    gasp = 20 + np.interp(clock, (1, 1.3, 1.8, 2.2), (0, 25, 25, 0))
    assert evidence.speech(syllables, clock, clock).min() > 20
    assert evidence.speech(gasp, clock, clock).max() < 0.1


def faces(unit, strengths):
    model = face_model()
    return (model.mean + np.multiply.outer(strengths, model.actions[unit]))[..., :2]


@pytest.mark.parametrize("frames", [4, 20])
def test_a_short_clip_is_neutral_at_its_start_though_its_peak_looks_more_so(frames):
    points = faces(15, np.linspace(0, 2, frames).clip(0, 1))
    chosen, score = choose_neutral(points, np.linspace(0.5, 2, frames), np.full(frames, 0.1))
    assert chosen[0] == 0
    assert score < 1


def test_a_long_clip_is_neutral_where_it_mostly_rests():
    chosen, _ = choose_neutral(faces(1, [1] * 5 + [0] * 95), np.full(100, 3.0), np.full(100, 0.2))
    assert chosen.min() >= 5
    assert len(chosen) > 1


def test_a_blink_at_the_start_is_not_the_neutral_face():
    points = faces(1, np.zeros(10))
    for side in ("left", "right"):
        points[:2, INDEX[f"lid_upper_{side}"]] = points[:2, INDEX[f"lid_lower_{side}"]]
    assert choose_neutral(points, np.full(10, 3.0), np.full(10, 0.1))[0].min() >= 2
