# @package _global_
defaults:
  - override /tracker: thesis

experiment:
  run: sweeps.ablation.run
  variants:
    thesis: {}
    no_blobs: {blobs: false}
    no_bounds: {bounds: false}
    no_bounds_or_blobs: {bounds: false, blobs: false}
    one_order: {orders: false}
    triangular: {proposal: triangular}
    rejection: {sampling: reject}
