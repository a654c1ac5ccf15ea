import errno

import pytest

from torchtrack.errors import InputError
from torchtrack.io import output
from torchtrack.io.atomic import atomic_path
from torchtrack.io.output import OutputFolder


def write(folder, text, error=None):
    with folder.reserve(["a/b.csv"]), folder.write("a/b.csv") as path:
        path.write_text(text)
        if error:
            raise error


@pytest.fixture
def folder(tmp_path):
    folder = OutputFolder(tmp_path, command="run")
    write(folder, "first")
    return folder


def test_our_own_file_is_replaced(folder):
    write(folder, "second")
    assert (folder.root / "a/b.csv").read_text() == "second"


def test_a_full_disk_leaves_the_old_file_whole(folder):
    with pytest.raises(OSError, match=r"No space.*b\.csv"):
        write(folder, "sec", OSError(errno.ENOSPC, "No space left on device"))
    assert (folder.root / "a/b.csv").read_text() == "first"
    write(folder, "third")


def test_an_edited_file_is_kept(folder):
    (folder.root / "a/b.csv").write_text("my notes")
    with pytest.raises(InputError, match="has changed since"):
        write(folder, "second")
    folder.remove("a/b.csv")
    assert (folder.root / "a/b.csv").read_text() == "my notes"


def test_another_commands_file_is_kept(folder):
    with pytest.raises(InputError, match="a result of `torchtrack run`"):
        write(OutputFolder(folder.root, command="parts"), "boxes")


def test_a_file_that_appears_meanwhile_is_kept(folder):
    def race():
        with folder.write("c.csv") as path:
            path.write_text("ours")
            (folder.root / "c.csv").write_text("theirs")

    with pytest.raises(InputError, match="did not write this"):
        race()
    assert (folder.root / "c.csv").read_text() == "theirs"


def test_two_runs_do_not_share_a_folder(folder, monkeypatch):
    monkeypatch.setattr(output, "_LOCK_SECONDS", 0)
    with folder.reserve([]), pytest.raises(InputError, match="another torchtrack"):
        write(OutputFolder(folder.root, command="run"), "second")


def test_an_interrupted_write_leaves_nothing(tmp_path):
    def interrupted():
        with atomic_path(tmp_path / "a.csv") as path:
            path.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert not list(tmp_path.iterdir())
