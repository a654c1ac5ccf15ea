"""What decides whether stored tracks and results are used again."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

import torchtrack as tt
from tests.analysis.commands import run, stamp
from torchtrack.analysis import records
from torchtrack.config import PointConfig
from torchtrack.io.clip import Clip
from torchtrack.training.cache import load_tracks, track_clips


@pytest.mark.parametrize(
    ("name", "matters"),
    [
        ("points/shape_prior.npz", True),
        ("points/thesis/bounds.py", True),
        ("io/video.py", True),
        ("cli/options.py", False),
        ("points/__pycache__/robust.pyc", False),
    ],
)
def test_the_package_digest_covers_code_and_models(tmp_path, name, matters):
    path = tmp_path / name
    path.parent.mkdir(parents=True)
    digests = set()
    for content in ("before", "after"):
        path.write_text(content)
        digests.add(records.package_digest.__wrapped__(tmp_path))
    assert len(digests) == 1 + matters


@pytest.mark.parametrize(
    ("change", "matters"), [("code", True), ("compile", True), ("device", False)]
)
def test_run_and_training_follow_the_same_rule(here, monkeypatch, change, matters):
    def both(options, **settings):
        assert run("rest.mp4", *options) == 0
        [file] = track_clips([Clip(Path("rest.mp4"))], PointConfig(**settings), Path("tracks"))
        return stamp("rest.csv"), file

    before = both([])
    if change == "code":
        monkeypatch.setattr(records, "package_digest", lambda: "edited")
        after = both([])
    elif change == "compile":
        after = both(["--compile", "--device", "cpu"], compile=True, device="cpu")
    else:
        after = both(["--device", "cpu"], device="cpu")
    assert [one != other for one, other in zip(before, after, strict=True)] == [matters] * 2


def test_cached_tracks_are_whole_and_follow_the_rows_window_and_face(here):
    clip = Clip(Path("pair.mp4"))
    clips = [clip, replace(clip, start_s=0.4, face_index=1)]
    files = track_clips(clips, PointConfig(descriptors=True), Path("tracks"))
    first = tt.PointTracker(descriptors=True).track("pair.mp4")
    second = tt.PointTracker(descriptors=True, face=1).track("pair.mp4")[12:]
    for cached, tracked in zip(map(load_tracks, files), (first, second), strict=True):
        assert cached.info == tracked.info
        assert vars(cached).keys() == {*tt.Tracks.PER_FRAME, *tt.Tracks.SAMPLED, "info"}
        for name in (*tt.Tracks.PER_FRAME, *tt.Tracks.SAMPLED):
            assert getattr(cached, name) is not None
            torch.testing.assert_close(getattr(cached, name), getattr(tracked, name))
