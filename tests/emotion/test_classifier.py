import numpy as np
import pytest
import torch

from torchtrack import EmotionClassifier, InputError, Tracks
from torchtrack.svm import save_model
from torchtrack.synthetic import EMOTIONS
from torchtrack.synthetic.faces import ACTIONS, face_model, rotate

MODEL = EmotionClassifier.pretrained()


def act(actions, strengths, yaw=0):
    """Points (T, 18, 2) of the mean face, making the likely action units at each strength."""
    face = face_model()
    actions = ACTIONS[actions] if isinstance(actions, str) else actions
    offset = sum(
        size * face.actions[unit] for unit, (chance, size) in actions.items() if chance > 0.5
    )
    faces = face.mean + 0.8 * np.asarray(strengths, float)[:, None, None] * offset
    turns = np.radians(np.broadcast_to(yaw, len(faces)))[:, None] * [1, 0, 0]
    noise = np.random.default_rng(0).normal(0, 0.3, (len(faces), 18, 2))
    return 1.4 * (rotate(faces, turns)[..., :2] + noise) + 300


def bump(times, start, end):
    return ((times >= start) & (times < end)).astype(float)


@pytest.mark.parametrize("emotion", EMOTIONS)
@pytest.mark.parametrize(
    "strengths", [[0, 1], [0, 1, 0], np.linspace(0, 1, 10), np.linspace(0, 1, 60) ** 4]
)
def test_short_clips_and_clips_that_end_at_the_peak_keep_their_emotion(emotion, strengths):
    reading = MODEL.read(Tracks(act(emotion, strengths)))
    assert (reading.emotion, reading.neutral_frame, reading.message) == (emotion, 0, "")
    assert strengths[reading.peak_frame] > 0.8
    assert reading.labels[reading.peak_frame] == max(
        reading.probabilities, key=reading.probabilities.get
    )


def test_a_still_face_a_blink_and_a_head_turn_are_neutral():
    blink = act({43: (1, 1.25)}, bump(np.arange(30), 12, 18))
    turn = act("anger", np.zeros(30), yaw=np.linspace(0, 35, 30))
    for points in (act("anger", np.zeros(30)), blink, turn):
        reading = MODEL.read(Tracks(points))
        assert (reading.emotion, reading.shares["neutral"], reading.episodes) == ("neutral", 1, [])


def test_a_twitch_at_the_end_of_a_long_clip_is_not_its_emotion():
    assert MODEL.predict([Tracks(act("surprise", bump(np.arange(300), 297, 300)))]) == ["neutral"]


def test_a_smile_is_seen_on_a_turned_head():
    ramp = np.linspace(0, 1, 20)
    assert MODEL.predict([Tracks(act("happiness", ramp, yaw=25 * ramp))]) == ["happiness"]


def test_a_clip_that_starts_in_a_smile_finds_its_neutral_frame_later():
    strengths = np.interp(np.arange(60), [15, 35], [1, 0])
    reading = MODEL.read(Tracks(act("happiness", strengths)))
    assert (reading.emotion, reading.message) == ("happiness", "")
    assert strengths[reading.neutral_frame] < 0.1
    assert reading.peak_frame <= 16


def test_a_smile_that_relaxes_only_in_the_last_frames_is_happiness():
    strengths = np.append(1.2 + 0.2 * np.sin(np.arange(48) / 5), [0, 0])
    reading = MODEL.read(Tracks(act("happiness", strengths)))
    assert (reading.emotion, strengths[reading.neutral_frame]) == ("happiness", 0)


def test_a_held_smile_says_that_no_frame_is_neutral_unless_there_is_a_baseline():
    smile, rest = (Tracks(act("happiness", [strength] * 20)) for strength in (1.2, 0))
    assert MODEL.read(smile).message.startswith("no frame looks neutral")
    reading = MODEL.read(smile, baseline=rest)
    assert (reading.emotion, reading.neutral_frame, reading.message) == ("happiness", None, "")
    assert MODEL.read(Tracks(smile.points[:1]), baseline=rest).emotion == "happiness"
    assert "baseline looks neutral" in MODEL.read(rest, baseline=smile).message


def test_a_given_neutral_frame_is_used_or_refused():
    points = act("surprise", [0.3, 1, 1, 0, 0])
    points[4] = np.nan
    reading = MODEL.read(Tracks(points), neutral_frame=3)
    assert (reading.neutral_frame, reading.measures["mouth_opening"][3]) == (3, 0)
    for frame, cause in ((4, "has no face"), (5, "from 0 to 4"), (-1, "from 0 to 4")):
        with pytest.raises(InputError, match=cause):
            MODEL.read(Tracks(points), neutral_frame=frame)


@pytest.mark.parametrize("rate", ["10", "30", "240", "variable"])
def test_episodes_and_shares_follow_the_clock(rate):
    if rate == "variable":
        times = np.concatenate([np.arange(0, 4, 1 / 120), np.arange(4, 10, 1 / 12)])
    else:
        times = np.arange(0, 10, 1 / int(rate))
    # The twitch at 5 s is too short to count.
    smile, surprise = bump(times, 1, 3) + bump(times, 5, 5.15), bump(times, 6, 9)
    points = act("happiness", smile) + act("surprise", surprise) - act("anger", 0 * times)
    reading = MODEL.read(Tracks(points, timestamps=times))
    assert [episode.emotion for episode in reading.episodes] == ["happiness", "surprise"]
    spans = [(episode.onset, episode.offset) for episode in reading.episodes]
    np.testing.assert_allclose(spans, [(1, 3), (6, 9)], atol=0.11)
    shares = [reading.shares[name] for name in ("happiness", "surprise", "neutral")]
    np.testing.assert_allclose(shares, [0.2, 0.3, 0.5], atol=0.015)
    assert (reading.emotion, reading.episodes[1].peak_frame) == ("surprise", reading.peak_frame)


@pytest.mark.parametrize("missing", [np.nan, 0])
def test_frames_without_a_face_are_empty_and_split_an_episode(missing):
    points = act("happiness", bump(np.arange(150), 40, 150))
    absent = bump(np.arange(150), 0, 10) + bump(np.arange(150), 80, 110) > 0
    points[absent] = missing
    reading = MODEL.read(Tracks(points))
    assert reading.neutral_frame == 10
    assert [label is None for label in reading.labels] == absent.tolist()
    assert np.array_equal(np.isnan(reading.intensity), absent)
    np.testing.assert_allclose(reading.frame_probabilities[~absent].sum(1), 1, atol=1e-5)
    assert [(each.onset_frame, each.offset_frame) for each in reading.episodes] == [
        (40, 79),
        (110, 149),
    ]


def test_no_face_and_one_frame():
    clips = [Tracks(np.full((count, 18, 2), np.nan)) for count in (0, 3)] + [
        Tracks(act("fear", [0]))
    ]
    assert MODEL.predict(clips) == [None, None, "neutral"]
    assert np.isnan(MODEL.predict_proba(clips)).all(1).tolist() == [True, True, False]
    assert "only one frame" in MODEL.read(clips[2]).message


def test_broken_timestamps_do_not_lose_the_emotion():
    points = act("sadness", np.linspace(0, 1, 20))
    clocks = np.zeros(20), np.arange(20) % 10 / 30, np.full(20, np.nan)
    assert MODEL.predict([Tracks(points, timestamps=times) for times in clocks]) == ["sadness"] * 3


def test_bare_points_are_refused_by_name():
    with pytest.raises(InputError, match="expected Tracks"):
        MODEL.predict([act("fear", [0, 1])])
    with pytest.raises(InputError, match="expected a list"):
        MODEL.predict(Tracks(act("fear", [0, 1])))


def test_save_and_load(tmp_path):
    clips = [Tracks(act("fear", [0, 0.5, 1]))]
    MODEL.save(tmp_path / "model")
    loaded = EmotionClassifier.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(clips), MODEL.predict_proba(clips))
    for change in ({"classes": ["a", "b"]}, {"recipe": "full"}):
        model = MODEL.to_file()
        model.metadata.update(change)
        save_model(tmp_path / "model", model)
        with pytest.raises(InputError, match="damaged"):
            EmotionClassifier.load(tmp_path / "model")


@pytest.mark.parametrize("frames", [6, 20, 300])
def test_probabilities_do_not_depend_on_the_number_of_threads(frames):
    tracks, before = Tracks(act("fear", np.linspace(0, 1, frames))), torch.get_num_threads()
    readings = []
    try:
        for threads in (1, 2, 8):
            torch.set_num_threads(threads)
            readings.append(MODEL.read(tracks).frame_probabilities)
    finally:
        torch.set_num_threads(before)
    assert np.ptp(readings, axis=0).max() < 1e-7


@pytest.mark.parametrize(
    ("seconds", "smiling", "emotion"),
    [(3, 0.6, "happiness"), (10, 1, "happiness"), (28, 0.56, "neutral"), (60, 1, "neutral")],
)
def test_a_clips_emotion_weighs_the_evidence_over_time(seconds, smiling, emotion):
    times = np.arange(0, seconds, 1 / 30)
    reading = MODEL.read(Tracks(act("happiness", bump(times, 1, 1 + smiling))))
    assert (reading.emotion, len(reading.episodes)) == (emotion, 1)
    assert max(reading.probabilities, key=reading.probabilities.get) == emotion
    assert sum(reading.probabilities.values()) == pytest.approx(1, abs=1e-5)


def test_each_shot_has_its_own_neutral_face():
    # The second person's resting face has the shape of the first one's frown.
    points = act("anger", [0] * 30 + [0.8] * 30)
    assert MODEL.read(Tracks(points)).emotion == "anger"
    reading = MODEL.read(Tracks(points, shot=[0] * 30 + [1] * 30))
    assert (reading.emotion, reading.episodes) == ("neutral", [])
    assert reading.window(slice(30, 60)).neutral_frame == 30


def test_a_window_is_read_against_the_whole_recordings_neutral_face():
    times = np.arange(0, 10, 1 / 30)
    points = act("happiness", bump(times, 1, 4)) + act("surprise", bump(times, 5, 9))
    whole = MODEL.read(Tracks(points - act("anger", 0 * times)))
    window = whole.window(slice(45, 105))
    assert (whole.emotion, window.emotion, window.neutral_frame) == ("surprise", "happiness", 0)
    assert (window.shares["happiness"], len(window.labels), len(window.movements)) == (1, 60, 60)
    assert [(each.onset_frame, each.offset_frame) for each in window.episodes] == [(45, 104)]
    assert 45 <= window.peak_frame < 105
    assert whole.window(slice(0, 0)).emotion is None


def test_pixels_that_are_not_square_change_nothing():
    points = act("happiness", np.linspace(0, 1, 12))
    square, wide = Tracks(points), Tracks(points / (2, 1), pixel_aspect=[2] * 12)
    np.testing.assert_allclose(*MODEL.predict_proba([square, wide]), atol=1e-3)
