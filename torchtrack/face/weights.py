"""Finding the face networks' files, and fetching them once from their makers' wheel."""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from platformdirs import user_cache_path

from torchtrack.errors import NetworksUnavailableError

DETECTOR = "face_detection_short_range.tflite"
FAR_DETECTOR = "face_detection_full_range_sparse.tflite"
REFINED_MESH = "face_landmark_with_attention.tflite"
_SHA256 = {
    DETECTOR: "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
    FAR_DETECTOR: "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
    REFINED_MESH: "e06a804e0144f9929eda782122916b35d60c697c3c9344013ca2bbe76a6ce2b4",
}
_WHEEL = "mediapipe==0.10.21"
# -E and -P keep Python from taking a pip.py in the working folder for pip.
_PIP_DOWNLOAD = (
    *("-E", "-P", "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--no-input"),
    *("--retries=2", "--python-version=3.11", "--platform=manylinux_2_28_x86_64", _WHEEL, "--dest"),
)
# The user's index and proxy apply, but not their rules for installing: nothing is installed, and
# each file is checked against its own SHA-256.
_PIP_SETTINGS = {
    "PIP_REQUIRE_HASHES": "0",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_CONSTRAINT": os.devnull,
    "PIP_REQUIREMENT": os.devnull,
}


def models_folder() -> Path:
    """Where the networks are kept: `TORCHTRACK_MODELS`, or else the user's cache folder."""
    return Path(os.environ.get("TORCHTRACK_MODELS") or user_cache_path("torchtrack")).expanduser()


def _unavailable(cause: str) -> NetworksUnavailableError:
    return NetworksUnavailableError(
        f"cannot get the face networks ({cause}): put {', '.join(_SHA256)} from the {_WHEEL} "
        f"wheel into {models_folder()} (TORCHTRACK_MODELS chooses that folder), or give the first "
        "frame's points with --points and turn re-anchoring off with --no-reanchor"
    )


def _reason(errors: str) -> str:
    """pip's last words, on one line. A network's fault is in the warning before its errors."""
    lines = [line.strip() for line in errors.splitlines() if line.strip()]
    return " ".join([line for line in lines if not line.startswith("[notice]")][-3:])


def _fetch(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        done = subprocess.run(
            [sys.executable, *_PIP_DOWNLOAD, scratch],
            env=os.environ | _PIP_SETTINGS,
            capture_output=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            raise _unavailable(f"`pip download {_WHEEL}` failed: {_reason(done.stderr)}")
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            for member in wheel.namelist():
                target = folder / Path(member).name
                if target.name in _SHA256 and not target.exists():
                    Path(wheel.extract(member, scratch)).replace(target)


def read_network(name: str) -> bytes:
    """The checked contents of a network's file. If it is missing, all missing ones are fetched."""
    path = models_folder() / name
    try:
        if not path.exists():
            _fetch(path.parent)
        contents = path.read_bytes()
    except (OSError, zipfile.BadZipFile) as error:
        raise _unavailable(str(error)) from error
    if hashlib.sha256(contents).hexdigest() != _SHA256[name]:
        raise _unavailable(f"{path} has the wrong SHA-256; delete it to fetch it again")
    return contents
