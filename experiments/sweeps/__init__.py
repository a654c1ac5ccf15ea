"""The Hydra experiments. Each is a module with `run(job, **options) -> rows`, and a YAML file."""
