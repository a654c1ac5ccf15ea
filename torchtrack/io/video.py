"""Video files through PyAV: upright frames, their true times, and word of any damage."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial
from itertools import chain, islice
from math import inf
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from torchtrack.config import DEFAULT_FPS
from torchtrack.errors import InputError
from torchtrack.io.machine import core_share
from torchtrack.io.picture import Chroma, Picture
from torchtrack.io.reader import MAX_FRAME_PIXELS, Frame, Reader, check_size

# Up to so many pixels in a frame, and in a whole video, decoding several clips at once uses the
# cores better than threads do.
_THREADED_FRAME, _THREADED_VIDEO = 1280 * 720, 1 << 30
# FFmpeg would draw text files as terminal art, and follow playlists to other files.
_NOT_VIDEO = frozenset({"tty", "bin", "xbin", "adf", "idf", "hls", "dash", "concat"})
# The formats that state a duration. For the others, FFmpeg guesses one from what is there.
_STATE_DURATION = ("mov,", "matroska", "avi", "flv", "asf", "mxf")
# How far the frames may fall short of the declared end, in frames, before a file counts as cut.
_END_SLACK = 2.5
# Where MPEG recordings were joined, a packet this close before the key frame is flagged as corrupt.
_JOIN_PACKETS = 2
_MOST_ASPECT = 8  # of a pixel; anything beyond is a fault in the header
# A frame that comes up to this many seconds late follows the last one by the least step, so that
# the next ones keep their own times. After a longer step back, frames are counted instead.
_MOST_LATE, _LEAST_STEP = 1.0, 0.0001
# FFmpeg refuses a larger frame before it makes room for it. Decoders pad their frames a little.
_LIMITS = {"max_pixels": str(MAX_FRAME_PIXELS * 21 // 20)}
# Before version 19, PyAV refuses a file whose title or other tags are not UTF-8, unless told.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
_UNSPECIFIED, _YCGCO = 2, 8  # colour spaces
# R, G and B from Y, Cg, Co and 1.
_FROM_YCGCO = np.array([[1, -1, 1, 0], [1, 1, 0, -128], [1, -1, -1, 256]], np.float64)
_FULL_RANGE = av.video.reformatter.ColorRange.JPEG


class VideoReader(Reader):
    """The main video stream of a local file."""

    def __init__(self, path: Path, *, colour: bool) -> None:
        self._path = path
        self._colour = colour
        self._reformatter = VideoReformatter()
        self._open()
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def read(self, count: int) -> tuple[list[Frame], NDArray[np.float64]]:
        frames, times = [], []
        for frame, time in islice(self._frames, count):
            frames.append(self._pixels(frame))
            times.append(time)
        return frames, np.array(times, np.float64)

    def pictures(self, count: int) -> tuple[list[Picture], NDArray[np.float64]]:
        pictures, times = [], []
        for frame, time in islice(self._frames, count):
            pictures.append(self._picture(frame).squared(float(self.pixel_aspect or 1)))
            times.append(time)
        return pictures, np.array(times, np.float64)

    def pick(self, times: Sequence[float]) -> list[Frame]:
        # AVI has no stamps for display, and in an MPEG stream the same stamp may come twice.
        can_seek = self._container.format.name != "avi" and not self._may_restart
        found = {}
        frame, now = next(self._frames)
        for time in sorted(set(times)):
            if time > now:
                frame, now = self._seek(time, now) if can_seek else self._scan(time)
            found[time] = self._pixels(frame)
        return [found[time] for time in times]

    def close(self) -> None:
        self._frames: Iterator[tuple[av.VideoFrame, float]] = iter(())
        self._container.close()

    def _open(self) -> None:
        try:
            self._container = av.open(
                f"file:{self._path}",
                container_options={"protocol_whitelist": "file"},
                options=dict(_LIMITS),
                **_ANY_TAGS,
            )
        except av.FFmpegError as error:
            cause = error.strerror
            if not isinstance(error, PermissionError):
                cause = "not a video that can be decoded (another kind of file, or cut off)"
            raise InputError(f"{self._path}: {cause}") from error

    def _start(self) -> None:
        streams = [
            stream
            for stream in self._container.streams.video
            if not stream.disposition & av.stream.Disposition.attached_pic
        ]
        if not streams or self._container.format.name in _NOT_VIDEO:
            raise InputError(f"{self._path}: holds no video")
        best = self._container.streams.best("video")
        self._stream: Any = best if best in streams else streams[0]
        codec = self._stream.codec_context
        if codec is None:
            raise InputError(f"{self._path}: there is no decoder for its video codec")
        if codec.width and codec.height:
            check_size(codec.height, codec.width, self._path)
        codec.options = dict(_LIMITS)
        self.fps = float(self._stream.guessed_rate or self._stream.average_rate or DEFAULT_FPS)
        seconds = (self._container.duration or 0) / av.time_base
        self.length = self._stream.frames or round(seconds * self.fps) or None
        pixels = codec.width * codec.height
        is_large = pixels > _THREADED_FRAME or pixels * (self.length or 0) > _THREADED_VIDEO
        codec.thread_count = min(core_share(), 4) if is_large else 1
        codec.thread_type = "AUTO"
        self._wanted: int | None = None
        flags: Any = self._container.format.flags
        self._may_restart = bool(flags & av.format.Flags.ts_discont.value)

        frames = self._timed(self._decode())
        first = next(frames, None)
        if first is None:
            raise InputError(
                f"{self._path}: none of its frames can be decoded (they are damaged, or have over "
                f"{MAX_FRAME_PIXELS:,} pixels)"
            )
        self._frames = chain([first], frames)
        height, width = first[0].height, first[0].width
        check_size(height, width, self._path)
        self._transposed, self._flip = _orientation(first[0])
        if first[0].colorspace not in (0, _YCGCO):  # which come as RGB
            self.colour_space = first[0].colorspace
        self.size = (width, height) if self._transposed else (height, width)
        aspect = Fraction(self._stream.sample_aspect_ratio or 0)
        if aspect and max(aspect, 1 / aspect) <= _MOST_ASPECT:
            self.pixel_aspect = 1 / aspect if self._transposed else aspect

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Every frame that can be decoded, carrying on past packets that cannot."""
        stream, codec = self._stream, self._stream.codec_context
        # Where only the file has a duration, the sound may be what reaches it.
        # FFmpeg gives the duration of an ASF file to each of its streams.
        has_duration = stream.duration and self._container.format.name != "asf"
        watched = [stream] if has_duration else list(self._container.streams)
        ends: dict[Any, int] = {}
        # Sound begins before 0 by its encoder's delay, which the file's duration may include.
        delays: dict[Any, int] = {stream: 0}
        try:
            for packet in self._packets(watched):
                owner, pts = packet.stream, packet.pts
                if (start := packet.dts if pts is None else pts) is not None:
                    end = start + (packet.duration or 0) + delays.setdefault(owner, max(-start, 0))
                    ends[owner] = max(ends.get(owner, end), end)
                if owner is not stream:
                    continue
                if self._wanted is not None:
                    codec.skip_frame = "DEFAULT" if pts in (None, self._wanted) else "NONREF"
                try:
                    yield from codec.decode(packet)
                except av.FFmpegError:
                    self._note_damage(start)
        except av.FFmpegError:
            self._note_damage(ends.get(stream))
        try:
            yield from codec.decode(None)
        except av.FFmpegError:
            self._note_damage(ends.get(stream))
        if ends and self._container.format.name.startswith(_STATE_DURATION):
            self._check_end(max(float(end * owner.time_base) for owner, end in ends.items()))

    def _packets(self, streams: list[Any]) -> Iterator[Any]:
        """The streams' packets, noting any of the video's that are flagged as corrupt."""
        packets = (each for each in self._container.demux(streams) if each.size)
        since_flag: list[int | None] = []  # the stamps from a flagged packet on
        for packet in _on_one_clock(packets, self._stream) if self._may_restart else packets:
            if packet.stream is self._stream:
                if packet.is_keyframe:
                    since_flag.clear()
                if since_flag or packet.is_corrupt:
                    since_flag.append(packet.dts if packet.pts is None else packet.pts)
                if len(since_flag) > (_JOIN_PACKETS if self._may_restart else 0):
                    self._note_damage(since_flag[0])
            yield packet
        if since_flag:
            self._note_damage(since_flag[0])

    def _timed(self, frames: Iterator[av.VideoFrame]) -> Iterator[tuple[av.VideoFrame, float]]:
        # AVI has only decoding times, which run ahead by the codec's delay.
        is_avi = self._container.format.name == "avi"
        numerator, denominator = Fraction(self._stream.time_base).as_integer_ratio()
        step = 1 / self.fps
        last, delay = -inf, None
        for frame in frames:
            stamp = frame.dts if is_avi else frame.pts
            if is_avi and stamp is not None:
                delay = stamp if delay is None else delay
                stamp -= delay
            if stamp is None:
                time = 0.0 if last == -inf else last + step
            elif (time := stamp * numerator / denominator) <= last:
                time = last + (_LEAST_STEP if time > last - _MOST_LATE else step)
            last = time
            if frame.is_corrupt:
                self._note_damage(stamp)
            yield frame, time

    def _note_damage(self, stamp: int | None) -> None:
        where = (
            "" if stamp is None else f" at {max(float(stamp * self._stream.time_base), 0):.2f} s"
        )
        self.damage = self.damage or f"the video is damaged or cut off{where}"

    def _check_end(self, reached: float) -> None:
        stream = self._stream
        if self._container.format.name == "avi":  # whose duration FFmpeg shrinks to fit the file
            declared = float(stream.frames * stream.time_base)
        elif self._container.format.name == "asf":  # the file's, wherever the stream starts
            declared = float((stream.duration or 0) * stream.time_base)
        elif stream.duration:
            declared = float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        else:
            declared = (self._container.duration or 0) / av.time_base
        if reached < declared - _END_SLACK / min(self.fps, float(stream.average_rate or self.fps)):
            self.damage = f"the video is cut off at {reached:.2f} s of {declared:.2f} s"

    def _seek(self, time: float, now: float) -> tuple[av.VideoFrame, float]:
        """The frame at `time`, from the last key frame and only the frames that it depends on."""
        self._wanted = round(time / self._stream.time_base)
        entries = self._stream.index_entries
        key = entries.search_timestamp(self._wanted) if entries else -1
        with suppress(av.FFmpegError):
            if key < 0 or entries[key].timestamp * self._stream.time_base > now:
                self._container.seek(self._wanted, stream=self._stream)
                self._frames = self._timed(self._decode())
            found = next((timed for timed in self._frames if timed[1] >= time), None)
            if found and found[1] == time:
                return found
        self.close()  # the seek missed it, so start again
        self._open()
        self._start()
        return self._scan(time)

    def _scan(self, time: float) -> tuple[av.VideoFrame, float]:
        """The frame at `time`, by decoding all frames up to it."""
        found = next((timed for timed in self._frames if timed[1] >= time), None)
        if found is None:
            raise InputError(f"{self._path}: has no frame at {time:.3f} s")
        return found

    def _pixels(self, frame: av.VideoFrame) -> Frame:
        if self._colour:
            return self._rgb(frame)
        image = self._picture(frame).pixels
        return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)

    def _picture(self, frame: av.VideoFrame) -> Picture:
        layout = frame.format
        if layout.is_rgb or layout.has_palette or frame.colorspace == _YCGCO:
            return Picture(self._rgb(frame))
        if not _has_luma_plane(layout.name):
            frame = self._convert(frame, "gray" if len(layout.components) < 3 else "yuv420p")
        planes = frame.planes
        chroma = partial(self._chroma, frame) if len(planes) > 2 else None
        return Picture(self._plane(planes[0]), chroma)

    def _rgb(self, frame: av.VideoFrame) -> Frame:
        if frame.colorspace != _YCGCO or frame.format.is_rgb:
            return self._upright(self._convert(frame, "rgb24").to_ndarray())
        matrix = _FROM_YCGCO
        if frame.color_range != _FULL_RANGE:
            matrix = (matrix - [0, 0, 0, 16]) * 255 / 219
        planes = [self._plane(each) for each in self._convert(frame, "yuv444p").planes]
        return cv2.transform(cv2.merge(planes), matrix)  # type: ignore[return-value]

    def _chroma(self, frame: av.VideoFrame) -> Chroma:
        is_full = frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")
        return Chroma(self._plane(frame.planes[1]), self._plane(frame.planes[2]), is_full)

    def _plane(self, plane: Any) -> Frame:
        shape, strides = (plane.height, plane.width), (plane.line_size, 1)
        return self._upright(np.ndarray(shape, np.uint8, plane, strides=strides))

    def _upright(self, image: Any) -> Frame:
        if self._transposed:
            image = cv2.transpose(image)
        return image if self._flip is None else cv2.flip(image, self._flip)

    def _convert(self, frame: av.VideoFrame, layout: str) -> av.VideoFrame:
        with suppress(av.FFmpegError):
            return self._reformatter.reformat(frame, format=layout)
        # FFmpeg refuses the rarer colour spaces, even where it need not convert colours.
        stated, frame.colorspace = frame.colorspace, _UNSPECIFIED
        try:
            return VideoReformatter().reformat(frame, format=layout)
        except av.FFmpegError as error:
            raise InputError(f"{self._path}: cannot convert {frame.format.name} pixels") from error
        finally:
            frame.colorspace = stated


def _on_one_clock(packets: Iterator[Any], stream: Any) -> Iterator[Any]:
    """Where the stream's clock starts again, as in recordings that were joined, carry it on."""
    shift, last, end = 0, -inf, 0
    for packet in packets:
        if packet.stream is stream and packet.dts is not None:
            shown = packet.dts if packet.pts is None else packet.pts
            if packet.dts < last:
                shift = end - shown
            last, end = packet.dts, max(end, shown + shift + (packet.duration or 0))
            packet.dts += shift
            packet.pts = None if packet.pts is None else shown + shift
        yield packet


@cache
def _has_luma_plane(name: str) -> bool:
    luma, *others = av.VideoFormat(name).components
    return luma.is_luma and luma.bits == 8 and all(other.plane != 0 for other in others)


def _orientation(frame: av.VideoFrame) -> tuple[bool, int | None]:
    """Whether to transpose the stored picture, and then the code for `cv2.flip`, if any."""
    try:
        matrix: Any = frame.side_data.get("DISPLAYMATRIX")
    except ValueError:  # side data that PyAV has no name for, such as EXIF before version 18.1.1
        turns = round(frame.rotation / 90) % 4
        return bool(turns % 2), (None, 0, -1, 1)[turns]
    if matrix is None:
        return False, None
    # A stored (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    mirrored = (c < 0, b < 0) if transposed else (a < 0, d < 0)
    return transposed, {(True, True): -1, (True, False): 1, (False, True): 0}.get(mirrored)
