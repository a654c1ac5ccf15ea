# @package _global_
experiment:
  run: sweeps.speed.run
  clips: 64
  repeats: 3
