"""Measure the peak memory of `torchtrack run` against the length, number and size of the clips.

Usage, on Linux: python experiments/benchmarks/memory.py [options for `torchtrack run`]
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import av

from torchtrack.io.encode import write_video
from torchtrack.synthetic import make_clip

LOOP = 60
VGA, FULL_HD = (480, 640), (1080, 1920)
# The number of clips, the frames in each, and their size.
CASES = (
    (1, 900, VGA),
    (1, 9_000, VGA),
    (2, 60, VGA),
    (20, 60, VGA),
    (200, 60, VGA),
    (1, 120, FULL_HD),
    (1, 1_200, FULL_HD),
    (12, 60, FULL_HD),
)


def repeat_video(source: Path, target: Path, times: int) -> None:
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


def sample(pid: int) -> list[list[float]]:
    """For a process and each worker, in MB: its peak resident set, its libraries and its data."""
    found = []
    with suppress(OSError, IndexError):  # it has just ended
        text = "".join(
            Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "smaps_rollup")
        )
        keys = ("VmHWM:", "RssFile:", "Pss_Anon:")
        found.append([int(text.split(key)[1].split()[0]) * 1024e-6 for key in keys])
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            found += sample(int(child))
    return found


def measure(clips: Path, output: Path) -> tuple[float, float]:
    """The peaks, in MB, of the largest process's resident set and of all processes together."""
    command = [sys.executable, "-m", "torchtrack", "run", str(clips), "-o", str(output)]
    process = subprocess.Popen([*command, *sys.argv[1:]], stdout=subprocess.DEVNULL)
    together = largest = 0.0
    while process.poll() is None:
        if sizes := sample(process.pid):
            peaks, libraries, data = zip(*sizes, strict=True)
            largest, together = max(largest, *peaks), max(together, max(libraries) + sum(data))
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit(f"torchtrack run failed on {clips}")
    return largest, together


def main() -> None:
    print("| clips | frames each | size | largest process, MB | all processes, MB |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for case, (count, frames, size) in enumerate(CASES):
            loop, clips = Path(scratch, f"{size[0]}.mp4"), Path(scratch, f"clips-{case}")
            if not loop.exists():
                write_video(
                    loop,
                    make_clip(frames=LOOP, size=size, course="return", noise=0).frames,
                    preset="fast",
                )
            clips.mkdir()
            for index in range(count):
                repeat_video(loop, clips / f"{index}.mp4", frames // LOOP)
            largest, together = measure(clips, Path(scratch, f"out-{case}"))
            cells = (
                count,
                f"{frames:,}",
                f"{size[1]}x{size[0]}",
                f"{largest:.0f}",
                f"{together:.0f}",
            )
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
