# @package _global_
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    gres: gpu:1
    cpus_per_task: 8
    mem_gb: 16
    timeout_min: 240
