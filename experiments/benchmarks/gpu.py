"""Run the CUDA tests and the GPU benchmark on a machine that may have no network.

    python -m experiments.benchmarks.gpu pack $TORCHTRACK_DATA gpu-kit     # beforehand, anywhere
    python -m experiments.benchmarks.gpu run gpu-kit gpu.md

The kit holds the face networks, footage, and the wheels that a PyTorch image usually lacks.
See docs/gpu.md.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

_WHEELS = ("av", "ai_edge_litert", "charset_normalizer", "flatbuffers", "platformdirs")
_VIDEOS = ("dudek", "talkingface")
_TESTS = ("tests/test_kernels.py", "tests/test_cuda.py")


def _python(*arguments: object, check: bool = True, **options: object) -> int:
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, check=check, **options).returncode  # type: ignore[call-overload]


def pack(data: Path, kit: Path, python: str) -> int:
    """Gather all that `run` needs, for a Linux machine with that version of Python."""
    from torchtrack.face import weights

    for name in _VIDEOS:
        shutil.copytree(data / name, kit / "data" / name, dirs_exist_ok=True)
    (kit / "models").mkdir(exist_ok=True)
    for name in (weights.DETECTOR, weights.FAR_DETECTOR, weights.REFINED_MESH):
        (kit / "models" / name).write_bytes(weights.read_network(name))
    platforms = (f"--platform=manylinux_2_{minor}_x86_64" for minor in (27, 28))
    target = f"--python-version={python}", *platforms, "--only-binary=:all:"
    return _python("pip", "download", "-q", "--no-deps", *target, "-d", kit / "wheels", *_WHEELS)


def run(kit: Path, output: Path, device: str) -> int:
    """Write the tests' outcome and then each table to `output`, as it is measured."""
    with tempfile.TemporaryDirectory() as scratch, output.open("w", encoding="utf-8") as file:
        site, footage = Path(scratch, "site"), Path(scratch, "footage")
        if missing := [name for name in _WHEELS if find_spec(name) is None]:
            source = "--no-index", "--no-deps", "--find-links", kit / "wheels"
            _python("pip", "install", "-q", *source, "--target", site, *missing)
        paths = os.pathsep.join([str(Path(__file__).parents[2]), str(site)])
        env = os.environ | {"PYTHONPATH": paths, "TORCHTRACK_MODELS": str(kit.resolve() / "models")}
        jobs = "experiments.benchmarks.gpu_jobs", kit / "data", footage, device
        failures = [
            _python(*arguments, check=False, env=env, stdout=file, stderr=subprocess.STDOUT)
            for arguments in (("pytest", "-q", "--tb=short", *_TESTS), jobs)
        ]
    print(output.read_text(encoding="utf-8"))
    return max(failures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for function, paths in ((pack, ("data", "kit")), (run, ("kit", "output"))):
        command = commands.add_parser(function.__name__, description=function.__doc__)
        command.set_defaults(function=function)
        for path in paths:
            command.add_argument(path, type=Path)
        if function is pack:
            command.add_argument("--python", default="3.12")
        else:
            command.add_argument("--device", default="cuda", help="cpu rehearses on small inputs")
    options = vars(parser.parse_args())
    sys.exit(options.pop("function")(**options))
