# @package _global_
defaults:
  - override /tracker: parts

experiment:
  run: sweeps.parts.run
  # The folder that holds dudek/ and imm/.
  folder: ${oc.env:TORCHTRACK_DATA,null}
  # A Python with opencv-contrib-python, for CSRT.
  peer_python: ${oc.env:TORCHTRACK_PEER_PYTHON,null}
  frames: 573
  every: 10
  # Trained on IMM, and started by AdaBoost.
  paper:
    three: {mode: three}
    five: {mode: five}
    best: {mode: best}
    best by products: {mode: best, scoring: product}
  # With the models that ship.
  shipped:
    joint: {}
    joint, no networks after the start: {reanchor: false}
    joint, AdaBoost: {detector: adaboost}
  # With SVMs that give every box the same probability, to show what the real ones add.
  blind:
    joint, blind: {}
    joint, no networks after the start, blind: {reanchor: false}
    joint, AdaBoost, blind: {detector: adaboost}
