import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from hydra import compose, initialize_config_dir
from hydra.errors import ConfigCompositionException
from omegaconf import OmegaConf

from experiments.sweeps import devices, schema, scoring, summary
from torchtrack import Tracks
from torchtrack.cli import main
from torchtrack.config import PointConfig
from torchtrack.io.clip import Clip
from torchtrack.io.datasets import load_dataset
from torchtrack.io.encode import write_video
from torchtrack.landmarks import INDEX
from torchtrack.synthetic import make_clip
from torchtrack.synthetic.datasets import write_dataset

ROOT = Path(__file__).parents[2]
SMALL = ["data.subjects=2", "data.frames=6", "tracker.reanchor=false", "tracker.device=cpu"]


def build(*overrides):
    schema.register()
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        return compose("config", list(overrides), return_hydra_config=True)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Run a small sweep from a folder outside the checkout. All of them share a cache."""
    folder = tmp_path_factory.mktemp("sweeps")

    def run(name, *overrides):
        command = [sys.executable, ROOT / "experiments/run.py", "-m", f"hydra.sweep.dir={name}"]
        subprocess.run([*command, *SMALL, *overrides], cwd=folder, check=True)
        return folder / name, pd.read_csv(folder / name / "summary.csv")

    return run


@pytest.mark.parametrize(
    "choice", [f"{path.parent.name}={path.stem}" for path in sorted(ROOT.glob("conf/*/*.yaml"))]
)
def test_every_config_builds(choice):
    config = build(choice, "seed=3")
    assert OmegaConf.to_object(config.tracker).seed == 3
    assert (
        (ROOT / "experiments" / "/".join(config.experiment.run.split(".")[:-1]))
        .with_suffix(".py")
        .is_file()
    )


def test_the_defaults_are_the_librarys_and_groups_change_them():
    assert asdict(OmegaConf.to_object(build().tracker)) == asdict(PointConfig())
    assert build("classifier=thesis").tracker.method == "thesis"
    assert build("classifier=thesis", "tracker=robust").tracker.method == "robust"
    assert "Slurm" in build("launcher=slurm").hydra.launcher._target_


@pytest.mark.parametrize(
    "override",
    ["tracker.particles=9", "tracker.num_particles=many", "data.subject=2", "experiment.clip=2"],
)
def test_a_misspelt_key_or_a_wrong_type_is_an_error(override):
    with pytest.raises(ConfigCompositionException):
        build("experiment=speed", override)


def test_a_tracking_sweep_leaves_a_table_and_each_runs_record(sweep):
    folder, table = sweep("tracking", "tracker.num_particles=2,96", "seed=0,1")
    assert table["tracker.num_particles"].tolist() == [2, 96]
    assert table.error[1] < min(table.error[0], 2)
    assert table.accuracy[1] > 0.8
    assert 0 < table.seed_spread[1] < table.seed_spread[0] / 2
    assert (folder / "summary.png").read_bytes().startswith(b"\x89PNG")
    records = [json.loads((folder / f"{job}/metrics.json").read_text()) for job in (0, 1)]
    errors = [record["rows"][0]["error"] for record in records]
    assert table.error_sd[0] == pytest.approx(np.std(errors, ddof=1), abs=1e-6)
    assert table.error_sd[0] > 0
    assert records[1]["seed"] == OmegaConf.load(folder / "1/config.yaml").tracker.seed == 1
    assert records[1]["versions"]["numpy"] == np.__version__


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_shards_run_in_parallel_and_fill_the_cache(sweep, launcher):
    shards = f"launcher={launcher}", f"cache={launcher}-cache", "shard.count=2", "shard.index=0,1"
    folder, table = sweep(launcher, *shards)
    assert table.clips.tolist() == [12]
    assert len(list(folder.with_name(f"{launcher}-cache").glob("tracks/*.npz"))) == 12


def test_a_classifier_sweep_tracks_once(sweep):
    folder, table = sweep("emotion", "experiment=emotion", "classifier=geometry,full", "cache=once")
    assert table.classifier.tolist() == ["geometry", "full"]
    assert table.accuracy[1] == pytest.approx(
        json.loads((folder / "1/evaluation/metrics.json").read_text())["accuracy"], abs=1e-6
    )
    times = [path.stat().st_mtime for path in folder.with_name("once").glob("tracks/*.npz")]
    assert len(times) == 12
    assert max(times) <= (folder / "0/metrics.json").stat().st_mtime


def test_the_ablation_and_speed_experiments_run(sweep):
    _, table = sweep("both", "experiment=ablation,speed", "data.classes=[surprise]")
    assert table.variant.notna().sum() == len(build("experiment=ablation").experiment.variants)
    assert table.error.nunique() == len(table)
    assert (table.frames_per_second > 0).all()


def test_shards_pool_by_their_clips_and_older_results_stay_out(tmp_path):
    (tmp_path / "multirun.yaml").touch()
    for job, (seed, clips, error) in enumerate([(0, 3, 1), (0, 1, 5), (1, 4, 4), (2, 9, 99)]):
        record = {"version": 1, "seed": seed, "overrides": {"shard.index": str(job)}}
        (tmp_path / str(job)).mkdir()
        rows = [{"clips": clips, "error": error}]
        (tmp_path / f"{job}/metrics.json").write_text(json.dumps(record | {"rows": rows}))
    os.utime(tmp_path / "3/metrics.json", (0, 0))
    [row] = summary.tabulate(*summary.read_sweep(tmp_path)).to_dict("records")
    assert row == {
        "runs": "all",
        "seeds": 2,
        "clips": 4,
        "error": 3,
        "error_sd": pytest.approx(2**0.5),
    }


def test_jobs_never_share_a_gpu(tmp_path):
    both_busy, busy = Barrier(2, timeout=30), set()

    def job(_):
        with devices.claim_gpu(tmp_path, 2) as device:
            assert device not in busy
            busy.add(device)
            both_busy.wait()
            busy.remove(device)
            return device

    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(job, range(4))) == ["cuda:0", "cuda:0", "cuda:1", "cuda:1"]


def test_errors_are_measured_against_the_written_truth(tmp_path):
    options = {"frames": 4, "size": (100, 100), "face_size": 0.5, "motion": 0}
    [clip] = load_dataset(
        write_dataset(tmp_path, subjects=1, emotions=["neutral"], **options)
    ).clips
    points = make_clip("neutral", **options).points
    points[-1, :9, 0] += 6
    scores = scoring.score_clip(clip, Tracks(points))
    expected = {"error": 1.5, "last_frame_error": 6, "lost_points": 1 / 8}
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=0.01)


def test_a_truth_may_mark_some_points_in_some_frames(tmp_path):
    points = make_clip("neutral", frames=5, size=(100, 100), face_size=0.5, motion=0).points
    x, y = points[0, INDEX["mouth_left"]]
    rows = [f"1;{x + 1};{y}", "2;NA;", f"4;{x};{y - 4}", "99;0;0"]
    (tmp_path / "marks.csv").write_text("\n".join(["Frame;mouth_left_x;mouth_left_y", *rows]))
    clip = Clip(tmp_path / "a.mp4", columns={"Truth": "marks.csv"})
    scores = scoring.score_clip(clip, Tracks(points))  # whose outer eye corners are 50 px apart
    assert (scores["error"], scores["last_frame_error"]) == pytest.approx((5, 8), abs=0.01)
    late = scoring.score_clip(replace(clip, start_s=0.1), Tracks(points))
    assert late["error"] == pytest.approx(8, abs=0.01)


def launch(*overrides):
    command = [sys.executable, ROOT / "experiments/run.py", "-m", "tracker.device=cpu", *overrides]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """Three unlabelled videos and a broken one, in the working folder."""
    monkeypatch.chdir(tmp_path)
    for seed, emotion in enumerate(["happiness", "surprise", "neutral"]):
        write_video(f"clips/{emotion}.mp4", make_clip(emotion, frames=20, seed=seed).frames)
    Path("clips/junk.mp4").write_text("junk")


def test_unlabelled_videos_show_what_particles_are_worth(corpus):
    done = launch(
        "data=corpus", "data.path=clips", "tracker.num_particles=1,64", "hydra.sweep.dir=s"
    )
    assert done.returncode == 0, done.stderr
    few, many = pd.read_csv("s/summary.csv").itertuples()
    assert 0 < many.anchor_miss < few.anchor_miss
    assert 0 < many.seed_spread < few.seed_spread


def results(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_shards_resume_and_end_in_what_run_writes(corpus, launcher):
    with pytest.raises(SystemExit):
        main(["run", "clips", "-o", "whole", "--device", "cpu", "--workers", "1"])
    shards = "experiment=run", "data.path=clips", "shard.count=2", f"launcher={launcher}"
    assert launch(*shards, "shard.index=0").returncode == 0
    first = Path("results/happiness.csv")
    assert not Path("results/summary.csv").exists()
    written = first.stat().st_mtime_ns
    done = launch(*shards, "shard.index=0,1", "experiment.workers=2")
    assert done.returncode == 0, done.stderr
    assert first.stat().st_mtime_ns == written
    assert results("results") == results("whole")
    assert {"summary.csv", "report.html", "surprise.csv"} < results("results").keys()


def test_other_sweeps_may_not_share_a_results_folder(corpus):
    done = launch("experiment=run", "data.path=clips", "seed=0,1")
    assert "the values of seed would share one results folder" in done.stderr
    assert not Path("results").exists()
