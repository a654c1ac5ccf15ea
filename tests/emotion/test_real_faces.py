import subprocess
import sys

import numpy as np
import pytest

import torchtrack as tt
from experiments.benchmarks import emotion_checks as checks
from experiments.models import ferplus
from torchtrack.emotion import LiveReader
from torchtrack.face.appearance import half_basis

MODEL = tt.EmotionClassifier.pretrained()
SMILING = slice(35, 55)


def changed(tracks, **changes):
    names = (*tracks.PER_FRAME, *tracks.SAMPLED)
    return tt.Tracks(**{name: getattr(tracks, name) for name in names} | changes)


def test_a_smile_is_happiness_between_two_rests(smile):
    reading = MODEL.read(smile)
    assert (reading.emotion, reading.message) == ("happiness", "")
    assert [each.emotion for each in reading.episodes] == ["happiness"]
    assert reading.labels[[0, 45, -1]].tolist() == ["neutral", "happiness", "neutral"]


def test_a_clip_that_starts_in_a_smile_finds_its_neutral_face_later(smile):
    reading = MODEL.read(smile[45:])
    assert (reading.emotion, reading.message) == ("happiness", "")
    assert reading.neutral_frame > 20 > reading.peak_frame


def test_a_held_smile_and_one_frame_of_it_are_happiness(smile):
    held = MODEL.read(smile[SMILING])
    assert (held.emotion, held.neutral_frame, held.shares["happiness"]) == ("happiness", None, 1)
    assert held.message.startswith("no frame looks neutral")
    alone = MODEL.read(smile[int(smile.appearance.frames[15])])
    assert (alone.emotion, alone.message) == ("happiness", "")


def test_a_given_neutral_frame_or_baseline_overrides_appearance(smile):
    assert MODEL.read(smile[SMILING], neutral_frame=5).neutral_frame == 5
    for baseline in (smile[:6], tt.Tracks(smile.points[:6])):
        reading = MODEL.read(smile[SMILING], baseline=baseline)
        assert (reading.emotion, reading.neutral_frame, reading.message) == ("happiness", None, "")
        assert reading.measures["mouth_width"].min() > 10


def test_hidden_frames_name_no_emotion_and_are_never_the_neutral_face(smile):
    frames = np.arange(len(smile))
    shown = (frames > 2) & (frames < 7) | (frames >= len(smile) - 3)
    for part in ("mouth_visible", "eyes_visible"):
        reading = MODEL.read(changed(smile, **{part: shown}))
        assert [label is not None for label in reading.labels] == shown.tolist()
        assert (reading.emotion, reading.episodes) == ("neutral", [])
        assert shown[reading.neutral_frame]
    with pytest.raises(tt.InputError, match="does not show the whole face"):
        MODEL.read(changed(smile, mouth_visible=shown), neutral_frame=20)


def test_a_face_that_is_never_whole_is_read_from_its_visible_half_alone(smile):
    never = np.zeros(len(smile), bool)
    behind_glasses = MODEL.read(changed(smile, eyes_visible=never))
    assert (behind_glasses.emotion, behind_glasses.labels[0]) == ("happiness", "neutral")
    assert "only the mouth" in behind_glasses.message
    masked = MODEL.read(changed(smile, mouth_visible=never))
    assert masked.emotion is None
    assert "never visible together" in masked.message


def test_what_is_drawn_on_a_mask_is_no_emotion(data):
    frames, _ = checks.read_frames(data / "clips" / "smile-2.mp4")
    [grin] = tt.PointTracker().track([frames[45:46]])
    [rest] = tt.PointTracker().track([frames[:1]])
    # The resting face's upper half, with the grin's lower half.
    lower = half_basis(upper=False)
    change = (grin.appearance.values - rest.appearance.values).numpy() @ lower.T @ lower
    painted = changed(rest, appearance=([0], rest.appearance.values.numpy() + change))
    assert MODEL.read(painted).emotion == "happiness"
    assert MODEL.read(changed(painted, mouth_visible=[False])).emotion == "neutral"


def test_live_reading_follows_the_whole_clips(smile):
    reader, whole = LiveReader(MODEL), MODEL.read(smile).labels
    live = np.array([reader.update(smile[at]).label for at in range(len(smile))], object)
    lag = 7
    assert (live[lag:] == whole[:-lag]).mean() > 0.85
    assert {live[0], live[45]} == {"neutral", "happiness"}
    hidden = reader.update(changed(smile[-1], mouth_visible=[False]))
    assert hidden.label is None
    assert np.isnan(hidden.probabilities).all()


def test_a_folder_of_photographs_has_an_emotion_for_each(data, tmp_path):
    for index, path in enumerate(sorted((data / "imm").glob("0[1-6]-[12]?.jpg"))):
        (tmp_path / f"{index:02}.jpg").symlink_to(path)
    table = tt.analyze([tmp_path])[0].to_dataframe()
    assert table.file.tolist() == [f"{index:02}.jpg" for index in range(12)]
    assert (table.emotion == ["neutral", "happiness"] * 6).sum() >= 11


def test_ferplus_photographs_are_mostly_right(data):
    images, votes = ferplus.read_photographs(data / "ferplus", "PublicTest")
    tracks = tt.PointTracker().track([ferplus.enlarge(image)[None] for image in images[:80]])
    truth = np.array(ferplus.CLASSES)[votes[:80].argmax(1)]
    assert (np.array(MODEL.predict(tracks)) == truth).mean() > 0.7


def test_speech_is_no_emotion(data):
    clips = [data / "spoken" / name for name in ("1001_DFA_NEU_XX.flv", "ravdess-neutral.mp4")]
    for result in tt.analyze(clips):
        assert (result.emotion, result.episodes) == ("neutral", [])


def test_talking_face_is_neutral_after_its_smile(data):
    [tracks] = tt.PointTracker().track([data / "talkingface" / "talkingface.mp4"])
    assert MODEL.predict([tracks, tracks[110:], tracks[200:]]) == ["happiness", *["neutral"] * 2]


def test_a_closed_mouth_is_not_surprise_though_it_drops(data):
    [tracks] = tt.PointTracker().track([data / "clips" / "expressions-1.mp4"])
    labels = MODEL.read(tracks).labels
    assert set(labels[70:90]) == {"surprise"}  # the mouth is wide open
    assert "surprise" not in [*labels[20:40], *labels[165:]]


def test_staged_scenes_invent_no_emotion(data):
    assert checks.invented(data, 2) == ([], 16)


def test_clear_motion_from_a_sure_neutral_face_overrules_appearance(data):
    truths, clips = zip(*checks.posed_tracks(data, 3), strict=True)
    assert MODEL.predict([each[-1] for each in clips]).count("neutral") >= 10
    assert (np.array(MODEL.predict(clips)) == truths).sum() >= 11


def test_imm_head_turns_are_neutral_by_their_marks_alone(data):
    assert checks.imm_pairs(data, (3, 4)).count("neutral") >= 72


def test_the_pretrained_model_needs_neither_scikit_learn_nor_scipy(data):
    code = """
import sys, torchtrack as tt
assert tt.analyze([sys.argv[1]])[0].emotion == "neutral"
assert not {"sklearn", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code, data / "imm" / "01-1m.jpg"], check=True)
