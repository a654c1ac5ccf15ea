import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from experiments.benchmarks import parts_speed
from experiments.sweeps.parts import accuracy

ROOT = Path(__file__).parents[2]


def test_a_missing_box_scores_zero_and_a_missing_truth_does_not_count():
    box, none = [5.0, 5, 4, 4], [torch.nan] * 4
    scores = accuracy(torch.tensor([[[5.0, 5, 8, 4], none, box]]), torch.tensor([[box, box, none]]))
    expected = torch.tensor([[[1, 0, torch.nan]], [[0.5, 0, torch.nan]]])
    torch.testing.assert_close(scores, expected, equal_nan=True)


def test_the_default_beats_the_haar_box_on_dudek_through_the_occlusion(data, tmp_path):
    overrides = ["experiment=parts", "experiment.frames=240", "experiment.peer_python=null"]
    for name, variants in {"paper": "{}", "shipped": "{joint:{}}", "blind": "{}"}.items():
        overrides += [f"~experiment.{name}", f"+experiment.{name}={variants}"]
    overrides += ["tracker.device=cpu", "hydra.run.dir=out"]
    command = [
        sys.executable,
        ROOT / "experiments/run.py",
        *overrides,
        f"experiment.folder='{data}'",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    rows = {
        row["tracker"]: row
        for row in json.loads((tmp_path / "out/metrics.json").read_text())["rows"]
    }
    assert rows["joint"]["lips_iou_all_frames"] > 0.78 > rows["Haar box"]["lips_iou_all_frames"]
    assert rows["joint"]["upper_iou"] > 0.9
    assert rows["joint"]["restarts"] == pytest.approx(1, abs=1)
    assert {path.name for path in tmp_path.glob("out/*.png")} == {"accuracy.png", "gap.png"}


def test_the_speed_peer_scores_every_particle_of_all_eight_parts(monkeypatch):
    shapes = []
    monkeypatch.setattr(
        parts_speed.SVC, "decision_function", lambda _, rows: shapes.append(rows.shape)
    )
    clip = parts_speed.make_clip(frames=1, grey=True)
    parts_speed.peer_likelihoods(clip.frames, clip.points, batched=False)()
    assert shapes == [(1, 36)] * 8 * 101
