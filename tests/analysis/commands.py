"""Running a command into `out/`, and reading what it wrote."""

import csv
from pathlib import Path

import pytest

from torchtrack.cli import main


def run(*arguments, command="run"):
    with pytest.raises(SystemExit) as exit:
        main([command, "-o", "out", "--workers", "1", *arguments])
    return exit.value.code


def rows(name="summary.csv"):
    with Path("out", name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def stamp(name):
    return Path("out", name).stat().st_ino, Path("out", name).stat().st_mtime_ns
