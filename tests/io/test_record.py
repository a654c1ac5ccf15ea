import os

import numpy as np
import pytest

from torchtrack.errors import InputError
from torchtrack.io import record
from torchtrack.io.record import Record, Stored


def test_a_record_follows_content_and_settings_only(tmp_path):
    one, copy = tmp_path / "a.mp4", tmp_path / "b.mp4"
    for path in (one, copy):
        path.write_bytes(b"abcd")
    first = Record.of({"seed": 0}, clip=one)
    assert first.key == Record.of({"seed": 0}, clip=copy, points=None).key
    others = [Record.of({"seed": 1}, clip=one), Record.of({"seed": 0}, clip=one, points=np.ones(2))]
    before = one.stat()
    one.write_bytes(b"abce")
    os.utime(one, ns=(before.st_atime_ns, before.st_mtime_ns))
    others.append(Record.of({"seed": 0}, clip=one))
    assert len({each.key for each in [first, *others]}) == 4


def test_a_folders_record_follows_its_frames_in_order(tmp_path):
    for index in range(3):
        (tmp_path / f"{index}.png").write_bytes(bytes([index]))
    first = Record.of({}, clip=tmp_path)
    (tmp_path / "notes.txt").touch()
    assert Record.of({}, clip=tmp_path) == first
    (tmp_path / "0.png").rename(tmp_path / "3.png")
    assert Record.of({}, clip=tmp_path) != first


@pytest.fixture
def stored():
    return Stored(Record.of({"size": (1, 2)}), {"note": "é"}, {"points": np.arange(6.0)})


def test_round_trip(tmp_path, stored):
    assert Stored.load(tmp_path / "a") is None
    stored.save(tmp_path / "a")
    loaded = Stored.load(tmp_path / "a")
    assert (loaded.record, loaded.data) == (stored.record, stored.data)
    assert loaded.arrays["points"].tolist() == [0, 1, 2, 3, 4, 5]


def test_any_damage_is_an_error_or_harmless(tmp_path, stored):
    path = tmp_path / "a"
    stored.save(path)
    whole = path.read_bytes()
    messages = set()
    for at in range(0, len(whole), 3):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x0C]) + whole[at + 1 :]):
            path.write_bytes(content)
            try:
                loaded = Stored.load(path)
            except InputError as error:
                messages.add(str(error))
            else:
                assert loaded.data == stored.data
                assert loaded.arrays["points"].tolist() == [0, 1, 2, 3, 4, 5]
    assert messages == {f"{path}: this cache file is damaged; delete it"}


def test_a_newer_file_is_refused(tmp_path, stored, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(record, "RECORD_VERSION", 2)
        stored.save(tmp_path / "a")
    with pytest.raises(InputError, match="a newer torchtrack"):
        Stored.load(tmp_path / "a")
