"""Fetching with the real pip, from a folder that holds a stand-in for the wheel."""

import hashlib
import os
import zipfile
from pathlib import Path

import pytest

from torchtrack.errors import NetworksUnavailableError
from torchtrack.face import weights

NAMES = (weights.DETECTOR, weights.FAR_DETECTOR, weights.REFINED_MESH)
WHEEL = Path("wheels/mediapipe-0.10.21-py3-none-any.whl")


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("wheels", "models"):
        Path(folder).mkdir()
    with zipfile.ZipFile(WHEEL, "w") as wheel:
        info = "mediapipe-0.10.21.dist-info"
        wheel.writestr(
            f"{info}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        for name in NAMES:
            wheel.writestr(f"mediapipe/modules/{name}", name)
    digests = {name: hashlib.sha256(name.encode()).hexdigest() for name in NAMES}
    monkeypatch.setattr(weights, "_SHA256", digests)
    monkeypatch.setenv("TORCHTRACK_MODELS", "models")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")


def test_missing_networks_are_fetched_whatever_rules_pip_has_for_installing(monkeypatch):
    Path("models", weights.DETECTOR).write_text(weights.DETECTOR)
    Path("pip.py").write_text("open('ran', 'w')")
    Path("pins.txt").write_text("mediapipe==0.9")
    Path("pip.conf").write_text("[global]\nconstraint = pins.txt\nrequire-hashes = true")
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    monkeypatch.setenv("PIP_CONSTRAINT", "pins.txt")
    monkeypatch.setenv("PIP_REQUIRE_HASHES", "1")
    monkeypatch.setenv("PYTHONPATH", f"{os.pathsep}elsewhere")
    assert weights.read_network(weights.REFINED_MESH) == weights.REFINED_MESH.encode()
    assert {path.name for path in Path("models").iterdir()} == set(NAMES)
    assert not Path("ran").exists()


def test_a_failed_fetch_gives_pips_reason_and_says_what_to_do():
    WHEEL.unlink()
    with pytest.raises(NetworksUnavailableError) as error:
        weights.read_network(weights.DETECTOR)
    [message] = str(error.value).splitlines()
    assert all(part in message for part in ("No matching distribution", *NAMES, "--points"))


def test_an_altered_network_is_refused():
    Path("models", weights.DETECTOR).write_text("altered")
    with pytest.raises(NetworksUnavailableError, match="SHA-256"):
        weights.read_network(weights.DETECTOR)
