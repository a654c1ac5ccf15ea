# @package _global_
defaults:
  - override /tracker: thesis

classifier:
  recipe: thesis
