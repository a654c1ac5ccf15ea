"""Runs in processes of their own."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from torchtrack.analysis import workers
from torchtrack.analysis.methods import PointMethod
from torchtrack.analysis.run import FolderRun
from torchtrack.io.inputs import find_clips

COMMAND = [sys.executable, "-m", "torchtrack", "run", "clips", "--device", "cpu"]


def outputs(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


def test_a_killed_run_ends_as_an_uninterrupted_one_does(here):
    Path("clips").mkdir()
    for index in range(18):
        shutil.copy(["smile.mp4", "rest.mp4", "surprise.mp4"][index % 3], f"clips/{index}.mp4")
    for name in ("junk.mp4", "cut.mp4", "wall.mp4"):
        shutil.copy(name, "clips")
    assert subprocess.run([*COMMAND, "-o", "whole", "--workers", "1"]).returncode == 1

    command = [*COMMAND, "-o", "killed", "--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while len(list(Path("killed/.torchtrack/clips").glob("[!.]*"))) < 3:
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
        process.communicate()  # which returns once the workers, too, have let go of the pipe
    assert 3 <= len(outputs("killed")) < 20
    again = subprocess.run(command, capture_output=True, text=True)
    assert (again.returncode, "Already done" in again.stdout) == (1, True)
    assert outputs("killed") == outputs("whole")


def test_a_workers_error_is_one_line(here):
    command = [*COMMAND[:4], "smile.mp4", "rest.mp4", "--workers", "2", "--device", "cuda:99"]
    done = subprocess.run(command, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, "cuda" in line.lower()) == (1, True)


def test_workers_also_start_where_there_is_no_fork(here, monkeypatch):
    monkeypatch.setattr(workers, "_can_fork", lambda: False)
    clips = find_clips(["smile.mp4", "surprise.mp4"])
    rows = FolderRun(clips, PointMethod(device="cpu"), "out", workers=2).run()
    assert [row.emotion for row in rows] == ["happiness", "surprise"]
