# @package _global_
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: ${devices:}  # one for each GPU, or with no GPU one for each core
    batch_size: 1
