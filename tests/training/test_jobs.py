import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import torchtrack as tt
from torchtrack.cli import main
from torchtrack.errors import InputError
from torchtrack.training import cache, evaluate, train
from torchtrack.training.validation import cross_validate

CLASSES = ["happiness", "sadness", "surprise"]


@pytest.fixture(scope="module")
def evaluated(ck_root, tracker, tmp_path_factory):
    """Each recipe's output folder and result."""
    folders = {recipe: tmp_path_factory.mktemp(recipe) for recipe in ("thesis", "geometry", "full")}
    return {
        recipe: (folder, evaluate(ck_root, folder, recipe=recipe, tracker=tracker))
        for recipe, folder in folders.items()
    }


@pytest.mark.parametrize("recipe", ["thesis", "full"])
def test_the_command_evaluates_a_ck_tree(ck_root, evaluated, recipe, capsys):
    folder = evaluated[recipe][0]
    before = (folder / "metrics.json").read_text()
    choice = ["--recipe", recipe] if recipe == "thesis" else []
    options = ["-o", str(folder), "--no-reanchor", "--device", "cpu", *choice]
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["evaluate", str(ck_root), *options])
    assert "Table 4.1 of the thesis: accuracy 71.1% of 277" in capsys.readouterr().out
    assert (folder / "metrics.json").read_text() == before
    metrics, rows = json.loads(before), pd.read_csv(folder / "predictions.csv")
    assert (metrics["n"], metrics["classes"]) == (12, CLASSES)
    assert metrics["accuracy"] == (rows.label == rows.predicted).mean() > 0.6
    assert metrics["table_4_1"]["mean_recall"] == pytest.approx(0.616, abs=5e-4)
    assert (metrics["protocol"]["split"], metrics["protocol"]["folds"]) == ("subject", 4)
    assert ("plain_folds" in metrics) == (recipe == "thesis")
    assert (rows.groupby("subject").fold.nunique() == 1).all()
    confusion = pd.read_csv(folder / "confusion.csv", index_col=0)
    assert confusion.to_numpy().tolist() == metrics["confusion"]
    assert confusion.loc["sadness", "sadness"] == sum(
        rows.predicted[rows.label == "sadness"] == "sadness"
    )
    assert (folder / "report.html").read_text().count("data:image/jpeg") == 24


@pytest.mark.parametrize("recipe", ["thesis", "full"])
def test_shuffled_labels_score_as_chance(evaluated, recipe):
    samples = evaluated[recipe][1].samples
    recalls = []
    for seed in range(20):
        # Within each subject, so that every fold keeps every class.
        labels = np.random.default_rng(seed).permuted(samples.labels.reshape(4, 3), axis=1).ravel()
        # Two folds, of two subjects each, keep this quick.
        halves = np.repeat(["first", "second"], 6)
        result = cross_validate(recipe, samples.features, labels, halves, seed=seed)
        recalls.append(result.metrics()["mean_recall"])
    assert np.mean(recalls) == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize("recipe", ["thesis", "geometry", "full"])
def test_a_saved_model_predicts_the_same_in_another_process(
    ck_root, evaluated, tracker, tmp_path, recipe
):
    folder, evaluation = evaluated[recipe]
    tracks_folder = folder / ".torchtrack" / "tracks"
    model = train(
        ck_root, tmp_path / "model", recipe=recipe, tracker=tracker, cache=tracks_folder
    ).model
    files = [row.file for row in evaluation.samples.rows]
    tracks = [cache.load_tracks(file) for file in files]
    assert model.predict(tracks) == evaluation.samples.labels.tolist()
    assert model.tracker_settings["method"] == ("thesis" if recipe == "thesis" else "robust")
    code = """
import sys, numpy, torchtrack as tt
model = tt.EmotionClassifier.load(sys.argv[1])
files = [{k: v for k, v in numpy.load(f).items() if k != "_header"} for f in sys.argv[2:]]
print(model.predict_proba([tt.Tracks(**arrays) for arrays in files]).tolist())
assert "sklearn" not in sys.modules
"""
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model", *files])
    assert json.loads(output) == model.predict_proba(tracks).tolist()

    clip = evaluation.samples.rows[0].clip
    [result] = tt.analyze(
        [clip.path], points=[tracks[0].points[0]], model=tmp_path / "model", reanchor=False
    )
    assert result.emotion == clip.label
    if recipe == "full":
        with pytest.raises(InputError, match="descriptors"):
            model.predict([tt.Tracks(tracks[0].points)])


def test_bad_clips_are_listed_and_the_rest_finish(ck_copy, tracker, tmp_path):
    for frame in (ck_copy / "cohn-kanade-images/S000/000").iterdir():
        frame.write_bytes(b"not an image")
    next((ck_copy / "Landmarks/S001/004").iterdir()).write_text("1 2\n")
    max((ck_copy / "cohn-kanade-images/S002/008").iterdir()).write_bytes(b"cut off")
    result = evaluate(ck_copy, tmp_path / "out", recipe="geometry", tracker=tracker)
    assert (result.metrics["n"], result.metrics["left_out"]) == (10, 2)
    statuses = pd.read_csv(tmp_path / "out/predictions.csv").status.value_counts().to_dict()
    assert statuses == {"ok": 9, "unreadable": 2, "truncated": 1}
    assert sum(line.startswith(("left out S00", "kept S00")) for line in result.summary()) == 3


def test_the_cache_follows_content_and_settings(ck_copy, tracker, tmp_path):
    def frames_tracked(root=ck_copy, **changes):
        counts = []
        settings = replace(tracker, **changes)
        train(root, tmp_path / "model", recipe="geometry", tracker=settings, progress=counts.append)
        return sum(counts)

    assert frames_tracked() == 120
    assert frames_tracked(shutil.copytree(ck_copy, tmp_path / "moved"), batch_size=3) == 0
    first, second, *_ = sorted((ck_copy / "cohn-kanade-images/S000/000").iterdir())
    shutil.copy(first, second)
    assert frames_tracked() == 10
    assert frames_tracked(num_particles=48) == 120
    for file in (tmp_path / ".torchtrack/tracks").iterdir():
        file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(InputError, match="cache file is damaged"):
        frames_tracked()


@pytest.mark.parametrize(("job", "name"), [(train, "mine.csv"), (evaluate, "metrics.json")])
def test_the_users_files_are_refused_before_any_tracking(ck_root, tracker, tmp_path, job, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        job(
            ck_root,
            tmp_path / name if job is train else tmp_path,
            tracker=tracker,
            progress=pytest.fail,
        )
    assert (tmp_path / name).read_text() == "mine"


def test_one_class_is_refused(ck_root, tmp_path):
    with pytest.raises(InputError, match="at least two classes; got happiness"):
        train(ck_root, tmp_path / "model", classes=["happy"])


def test_the_command_scores_a_finished_model_and_fits_nothing(ck_root, tracker, tmp_path, capsys):
    path = train(ck_root, tmp_path / "model", recipe="appearance", tracker=tracker).path
    assert tt.EmotionClassifier.load(path).tracker_settings["appearance"]
    options = ["-o", str(tmp_path / "out"), "--no-reanchor", "--device", "cpu"]
    for model, classes in ((str(path), 3), ("pretrained", 7)):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["evaluate", str(ck_root), "--model", model, *options])
        assert f"model {model}: accuracy" in capsys.readouterr().out
        metrics = json.loads((tmp_path / "out/metrics.json").read_text())
        rows = pd.read_csv(tmp_path / "out/predictions.csv")
        assert (metrics["n"], metrics["protocol"]["folds"]) == (12, 0)
        assert (len(metrics["classes"]), list(metrics["recall"])) == (classes, CLASSES)
        assert metrics["accuracy"] == (rows.label == rows.predicted).mean() > 0.8


def test_a_model_is_refused_for_classes_that_it_lacks_or_beside_a_recipe(ck_root, tmp_path):
    with pytest.raises(InputError, match="no class contempt"):
        evaluate(ck_root, tmp_path, model="pretrained", classes=["contempt"], progress=pytest.fail)
    with pytest.raises(InputError, match="not both"):
        evaluate(ck_root, tmp_path, model="pretrained", recipe="full")
