import subprocess
import sys

import numpy as np
import pytest
import torch

from torchtrack.errors import InputError
from torchtrack.svm import ModelFile, files, load_model, save_model
from torchtrack.svm.export import export_svc


@pytest.fixture
def model(svc):
    return ModelFile("parts", {"lips": export_svc(svc)}, {"box": np.arange(4)}, {"name": "é"})


@pytest.fixture
def path(tmp_path, model):
    save_model(tmp_path / "my model", model)
    return tmp_path / "my model"


def test_a_model_comes_back_the_same(path, model):
    loaded = load_model(path, kind="parts")
    features = torch.linspace(-2, 2, 20).view(5, 4)
    assert torch.equal(*(each.svms["lips"].probabilities(features) for each in (loaded, model)))
    assert (loaded.arrays["box"].tolist(), loaded.metadata) == ([0, 1, 2, 3], {"name": "é"})


def test_loading_does_not_import_scikit_learn(path):
    code = (
        "import sys; from torchtrack.svm import load_model;"
        "load_model(sys.argv[1], kind='parts'); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)


def test_damage_is_an_error_or_changes_nothing(path, model):
    whole = path.read_bytes()
    rng = np.random.default_rng(0)
    refused = 0
    for place in rng.integers(len(whole), size=200):
        for content in (whole[:place], whole[:place] + b"\xff" + whole[place + 1 :]):
            path.write_bytes(content)
            try:
                loaded = load_model(path, kind="parts")
            except InputError:
                refused += 1
            else:
                assert torch.equal(loaded.svms["lips"].vectors, model.svms["lips"].vectors)
    assert refused > 300


def test_newer_other_and_missing_models_are_named(path, model, monkeypatch):
    with pytest.raises(InputError, match="expected a model for emotion; got one for parts"):
        load_model(path, kind="emotion")
    with pytest.raises(InputError, match="no such model file"):
        load_model(path.with_name("absent"), kind="parts")
    with monkeypatch.context() as patch:
        patch.setattr(files, "VERSION", files.VERSION + 1)
        save_model(path, model)
    with pytest.raises(InputError, match="newer"):
        load_model(path, kind="parts")


def test_a_file_of_the_users_is_not_replaced(tmp_path, model):
    theirs = tmp_path / "results.npz"
    np.savez(theirs, scores=[1, 2])
    with pytest.raises(InputError, match="not a torchtrack model"):
        save_model(theirs, model)
    assert np.load(theirs)["scores"].tolist() == [1, 2]
