"""The benchmarks' inputs: the real videos of the test data, looped and encoded as H.264, CRF 23."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from experiments.benchmarks.measuring import there_and_back
from torchtrack.io.encode import write_video
from torchtrack.io.frames import open_clip

# Every video is made of pieces of 20 seconds, which end where they begin.
PIECE = 600
_SOURCES = ("dudek/*.mp4", "talkingface/*.mp4", "clips/*.mp4")


def _looped(videos: Iterable[Path]) -> Iterator[np.ndarray]:
    """A piece's RGB frames: the videos' first frames, played forwards and backwards."""
    frames: list[np.ndarray] = []
    for video in videos:
        with open_clip(video, colour=True) as reader:
            frames += [frame.copy() for frame in reader.read(PIECE // 2 + 1)[0]]
    length = max(n for n in range(2, len(frames) + 1) if PIECE % (2 * n - 2) == 0)
    return (frames[number] for number in there_and_back(length, PIECE))


def _boxed(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """A frame scaled to fit, between black bars."""
    scale = min(height / frame.shape[0], width / frame.shape[1])
    fitted, boxed = cv2.resize(frame, None, fx=scale, fy=scale), np.zeros((height, width, 3), "u1")
    top, left = (height - len(fitted)) // 2, (width - fitted.shape[1]) // 2
    boxed[top:, left:][: len(fitted), : fitted.shape[1]] = fitted
    return boxed


def _repeat(source: Path, target: Path, times: int) -> None:
    """Loop a video without encoding it again."""
    with av.open(source) as model, av.open(target, "w") as looped:
        stream = looped.add_stream_from_template(model.streams.video[0])
        for turn in range(times):
            with av.open(source) as original:
                shift = turn * (original.streams.video[0].duration or 0)
                for packet in original.demux(video=0):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        looped.mux(packet)


class Footage:
    """Makes inputs from the test `data` in `folder`, unless an earlier run has left them."""

    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.folder = data, folder
        self.sources = [file for pattern in _SOURCES for file in sorted(data.glob(pattern))]
        folder.mkdir(parents=True, exist_ok=True)

    def piece(self, name: str) -> Path:
        """One of the sources by its stem; or `1080p`, `four`, `signer` or `nobody`."""
        if not (file := self.folder / f"{name}.mp4").exists():
            write_video(file, self._frames(name), quality=23, preset="medium")
        return file

    def pieces(self) -> list[Path]:
        """A piece of each source."""
        return [self.piece(source.stem) for source in self.sources]

    def videos(self, count: int) -> list[Path]:
        """So many videos of 20 seconds, in a folder of their own."""
        return self._copies(f"videos-{count}", self.pieces(), count)

    def long(self, name: str, times: int) -> Path:
        """A piece, so many times over."""
        if not (file := self.folder / f"{name}-{times}.mp4").exists():
            _repeat(self.piece(name), file, times)
        return file

    def photographs(self, count: int) -> list[Path]:
        """Photographs of three sizes, in a folder of their own."""
        sets = ("london", "imm", "pointing04")
        files = [file for name in sets for file in sorted((self.data / name).rglob("*.jpg"))]
        return self._copies(f"photographs-{count}", files, count)

    def clips(self, count: int, length: int) -> list[np.ndarray]:
        """Short grey clips in memory, from all over the sources."""
        videos = []
        for source in self.sources:
            with open_clip(source) as reader:
                videos.append(np.array(reader.read(200)[0]))
        each = -(-count // len(videos))
        starts = [np.linspace(0, len(video) - length, each).astype(int) for video in videos]
        return [
            videos[index % len(videos)][first : first + length].copy()
            for index in range(count)
            for first in [starts[index % len(videos)][index // len(videos)]]
        ]

    def _frames(self, name: str) -> Iterable[np.ndarray]:
        if name == "1080p":
            return (_boxed(frame, 1080, 1920) for frame in _looped(self.sources[1:2]))
        if name == "four":
            tiles = zip(*(_looped([each]) for each in self.sources[1:5]), strict=True)
            boxed = ([_boxed(tile, 360, 640) for tile in four] for four in tiles)
            return (np.vstack([np.hstack(four[:2]), np.hstack(four[2:])]) for four in boxed)
        if name in ("signer", "nobody"):  # the same moving hands and body, without the head
            frames = _looped([self.data / "gestures/book.mkv"])
            return frames if name == "signer" else (cv2.resize(f[220:], (640, 480)) for f in frames)
        return _looped(source for source in self.sources if source.stem == name)

    def _copies(self, name: str, files: list[Path], count: int) -> list[Path]:
        (folder := self.folder / name).mkdir(exist_ok=True)
        copies = [folder / f"{index:04}{files[0].suffix}" for index in range(count)]
        for index, copy in enumerate(copies):
            if not copy.exists():
                shutil.copy(files[index % len(files)], copy)
        return copies
