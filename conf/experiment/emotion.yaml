# @package _global_
experiment:
  run: sweeps.emotion.run
