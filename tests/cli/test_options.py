import subprocess
import sys

import pytest

from torchtrack.cli import main
from torchtrack.cli.options import _EXAMPLES, parse


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "torchtrack", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_has_examples_and_imports_nothing_heavy():
    text, modules = imported("--help")
    assert "torchtrack run smile.mp4" in text
    assert not modules & {"torch", "numpy", "cv2", "rich"}


def test_run_imports_no_table_or_plot_library(tmp_path):
    text, modules = imported("run", "gone.mp4", "-o", str(tmp_path))
    assert "unreadable" in text
    assert not modules & {"pandas", "matplotlib", "sklearn", "scipy"}


@pytest.mark.parametrize("line", [line for lines in _EXAMPLES.values() for line in lines])
def test_every_example_parses(line):
    assert parse(line.split())["command"] == line.split()[0]


def test_inputs_may_follow_options_or_start_with_a_dash():
    assert parse(["run", "a", "--seed", "3", "b"]) == {
        "command": "run",
        "inputs": ["a", "b"],
        "output": "torchtrack-out",
        "seed": 3,
    }
    assert parse(["run", "--", "-a.mp4"])["inputs"] == ["-a.mp4"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run a.mp4 --overlays", "--overlays"),
        ("run a.mp4 --method best", "robust"),
        ("run a.mp4 --particles 100001", "--particles must be a whole number from 1 to 100,000"),
        ("parts a.mp4 --seed x", "--seed"),
        ("run a.mp4 --face both", "'both'"),
        ("train data -o m --face all", "--face"),
        ("run a.mp4 --fps 0", "fps must be a positive"),
        ("run a.mp4 --baseline b.mp4 --neutral-frame 0", "not allowed with"),
        ("train data", "-o"),
        ("run", "INPUT"),
        ("walk", "walk"),
    ],
)
def test_a_wrong_option_gets_one_line(capsys, line, cause):
    with pytest.raises(SystemExit) as exit:
        main(line.split())
    assert exit.value.code == 2
    [message] = capsys.readouterr().err.splitlines()
    assert cause in message
