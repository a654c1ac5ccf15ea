"""Run an experiment, or with -m a sweep. See docs/experiments.md.

python experiments/run.py -m experiment=tracking tracker.num_particles=24,96,384 seed=0,1,2
"""

import os
from pathlib import Path

import hydra
from omegaconf import DictConfig
from sweeps import job, schema


@hydra.main(version_base="1.3", config_path="../conf", config_name="config")
def main(config: DictConfig) -> None:
    job.run(config)


if __name__ == "__main__":
    # submitit starts each job in a new interpreter, which must find `sweeps` as this one did.
    folders = str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    schema.register()
    main()
