# @package _global_
# What `torchtrack run` does, in shards. The keys are its options.
defaults:
  - override /data: corpus

experiment:
  run: sweeps.corpus.run
  output: results
  points: null
  model: null
  neutral_frame: null
  overlay: false
  format: torchtrack
  workers: null
