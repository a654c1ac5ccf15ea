"""Small files that would take gigabytes are refused first, in a process that has none to give."""

import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from torchtrack.io.frames import open_clip

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

CAPPED = """
import resource, sys
import torchtrack.io.images, torchtrack.io.video
from torchtrack.errors import InputError
from torchtrack.io.archive import load_archive
from torchtrack.io.frames import open_clip

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
path = sys.argv[1]
try:
    load_archive(path, "header") if path.endswith("npz") else open_clip(path)
except InputError as error:
    print(error)
"""


def refusal(path):
    command = [sys.executable, "-c", CAPPED, path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("name", "side"), [("a.png", 20_000), ("a.png", 9_000), ("a.apng", 16_000)]
)
def test_a_huge_image(tmp_path, name, side):
    Image.new("L", (8, 8)).save(tmp_path / name, "PNG")
    content = (tmp_path / name).read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    checksum = struct.pack(">I", zlib.crc32(header))
    (tmp_path / name).write_bytes(content[:12] + header + checksum + content[33:])
    assert "80,000,000 pixels" in refusal(tmp_path / name)


def test_a_small_gif_that_declares_a_huge_screen(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "a.gif")
    content = (tmp_path / "a.gif").read_bytes()
    (tmp_path / "a.gif").write_bytes(
        content[:6] + struct.pack("<HH", 16_000, 16_000) + content[10:]
    )
    assert "80,000,000 pixels" in refusal(tmp_path / "a.gif")


def test_an_archive_that_inflates(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("header.npy", "w") as member,
    ):
        np.save(member, np.zeros(2**27 + 2**24, np.uint8))
    assert "unpack to 150,99" in refusal(tmp_path / "a.npz")


def test_8k_is_within_the_limit(tmp_path):
    Image.new("L", (8192, 4320)).save(tmp_path / "a.jpg")
    assert open_clip(tmp_path / "a.jpg").size == (4320, 8192)
