"""Benchmarks, Hydra experiments, and the scripts that fit the models that ship."""
