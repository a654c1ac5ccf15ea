"""Files that earlier releases wrote from synthetic clips, against what they read from them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import torchtrack as tt
from torchtrack.cli import main
from torchtrack.training.cache import load_tracks

FOLDER = Path(__file__).parent


def test_cached_tracks_of_format_1_open_whole():
    tracks = load_tracks(FOLDER / "tracks-1.npz")
    assert tracks.points.sum() == pytest.approx(11341.69, abs=0.01)
    assert tracks.descriptors.sum() == pytest.approx(319.660, abs=0.001)
    assert tracks.confidence.tolist() == pytest.approx([1, 0.9517, 0.9124, 0.9128], abs=1e-4)
    assert tracks.timestamps.tolist() == pytest.approx([0, 1 / 30, 2 / 30, 0.1], abs=1e-4)
    assert tracks.success.all()
    assert tracks.info.faces == 1


def test_an_emotion_model_of_format_1_predicts_as_it_did():
    model = tt.EmotionClassifier.load(FOLDER / "emotion-1.npz")
    assert (model.recipe, model.classes) == ("full", ("happiness", "surprise"))
    assert tt.PointTracker(**model.tracker_settings).config.descriptors
    [probabilities] = model.predict_proba([load_tracks(FOLDER / "tracks-1.npz")])
    assert probabilities == pytest.approx([0.9127, 0.0873], abs=1e-3)


def test_a_results_folder_of_format_1_is_known_as_ours(tmp_path, monkeypatch):
    shutil.unpack_archive(FOLDER / "run-1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    before = Path("out/clip.csv").read_bytes()
    for face, code in (("1", 1), ("0", 0)):
        with pytest.raises(SystemExit) as exit:
            main(["run", "clip.mp4", "-o", "out", "--face", face])
        assert exit.value.code == code
        assert (Path("out/clip.csv").read_bytes() == before) == (face == "1")
    assert "AU12" in pd.read_csv("out/clip.csv")
    assert not Path("out/clip.overlay.mp4").exists()
