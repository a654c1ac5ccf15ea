"""Run an experiment, or with -m a sweep. See docs/experiments.md.

python experiments/run.py -m tracker=robust,thesis tracker.num_particles=1,4,16,64,256
"""

import argparse
import os
import sys
from pathlib import Path

import hydra
from omegaconf import DictConfig


@hydra.main(version_base="1.3", config_path="../conf", config_name="config")
def main(config: DictConfig) -> None:
    from experiments.sweeps import job

    job.run(config)


if __name__ == "__main__":
    # Import from the clone's root, as `python -m` would. So must the launchers' new interpreters.
    sys.path[0] = root = str(Path(__file__).resolve().parents[1])
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
    # Python 3.14 checks that each option's help is a string, and one of Hydra 1.3's is not.
    argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    from experiments.sweeps import schema

    schema.register()
    main()
