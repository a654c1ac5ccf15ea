# @package _global_
experiment:
  run: sweeps.tracking.run
