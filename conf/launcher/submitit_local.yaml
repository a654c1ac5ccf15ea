# @package _global_
# Slurm's route through submitit, on this machine.
defaults:
  - override /hydra/launcher: submitit_local
