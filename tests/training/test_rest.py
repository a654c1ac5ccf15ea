from pathlib import Path

import numpy as np
import pytest

import torchtrack as tt
from torchtrack.config import PointConfig
from torchtrack.emotion import LiveReader
from torchtrack.emotion.shots import features_at, peak_shot
from torchtrack.synthetic.faces import (
    ACTIONS,
    draw_expressions,
    draw_identities,
    face_model,
    rotate,
)
from torchtrack.training.cache import load_tracks
from torchtrack.training.recipes import fit_pipeline, to_classifier
from torchtrack.training.rest import fit_rest, rest_examples

RELEASED = Path(__file__).parents[1] / "released"


def clip(name, rng, strengths, *, noise=0.3, sway=0):
    """A random person. A name that is no emotion means no movement."""
    peak = draw_expressions(rng, ACTIONS.get(name, {1: (0, 0)}), 1, strengths=(0.6, 1))
    faces = face_model().mean + draw_identities(rng, 1) + np.reshape(strengths, (-1, 1, 1)) * peak
    turns = np.radians(sway) * np.sin(np.arange(len(faces))[:, None] / (11, 17, 23))
    return tt.Tracks(rotate(faces, turns)[..., :2] + rng.normal(0, noise, (len(faces), 18, 2)))


def fitted(classes, rng):
    labels = np.tile(classes, 8)
    peaks = [peak_shot(clip(name, rng, np.linspace(0, 1, 12)), "geometry") for name in labels]
    features = np.stack([features_at(*each, "geometry") for each in peaks])
    rest = fit_rest([rest_examples(*each, rng) for each in peaks], labels, seed=0)
    pipeline = fit_pipeline("geometry", features, labels, None, seed=0)
    return to_classifier(pipeline, "geometry", PointConfig(), rest)


@pytest.mark.parametrize("seed", range(3))
def test_a_still_face_has_no_episode_and_an_expression_has_one(seed, tmp_path):
    rng = np.random.default_rng(seed)
    fitted(["anger", "happiness", "sadness"], rng).save(tmp_path / "model")
    model = tt.EmotionClassifier.load(tmp_path / "model")
    assert model.classes == ("anger", "happiness", "sadness")
    for settings in ({"noise": 0}, {"noise": 0.7}, {"sway": 6}):
        still = model.read(clip("calm", rng, np.zeros(150), **settings))
        assert (still.emotion, still.episodes, set(still.labels)) == ("neutral", [], {"neutral"})
        assert sum(still.shares.values()) == still.frame_probabilities.max() == 0
    tracks = clip("anger", rng, np.repeat([0, 1, 0], 30))
    [episode] = model.read(tracks).episodes
    assert (episode.emotion, episode.onset_frame, episode.offset_frame) == ("anger", 30, 59)
    reader = LiveReader(model)
    live = [reader.update(tracks[at]).label for at in range(90)]
    assert live[25::30] == ["neutral", "anger", "neutral"]


def test_a_movement_unlike_any_that_was_learnt_is_not_rest():
    rng = np.random.default_rng(0)
    model = fitted(["anger", "sadness"], rng)
    for name in ("happiness", "surprise"):
        assert "neutral" not in model.read(clip(name, rng, np.repeat([0, 2], 30))).labels[30:]


def test_a_class_in_which_nothing_moves_is_the_name_of_rest():
    rng = np.random.default_rng(0)
    model = fitted(["calm", "happiness"], rng)
    reading = model.read(clip("calm", rng, np.zeros(60)))
    assert (reading.emotion, reading.episodes, reading.shares["calm"]) == ("calm", [], 1)
    assert model.predict([clip("happiness", rng, np.linspace(0, 1, 20))]) == ["happiness"]


def test_a_model_of_format_1_finds_no_episode_in_a_still_face():
    model = tt.EmotionClassifier.load(RELEASED / "emotion-1.npz")
    tracks = load_tracks(RELEASED / "tracks-1.npz")
    assert model.read(tracks).episodes
    first = tracks[[0] * 150]
    noise = np.random.default_rng(0).normal(0, 0.15, first.points.shape)
    reading = model.read(tt.Tracks(first.points.numpy() + noise, descriptors=first.descriptors))
    assert (reading.emotion, reading.episodes) == ("neutral", [])
