# The defaults are the dataclasses in experiments/sweeps/schema.py and torchtrack/config.py.
defaults:
  - schema
  - tracker: robust
  - _self_
  - data: synthetic
  - classifier: full
  - launcher: serial
  - experiment: tracking

tracker:
  seed: ${seed}

hydra:
  callbacks:
    summary:
      _target_: experiments.sweeps.summary.Summarise
