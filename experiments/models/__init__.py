"""The seeded scripts that fit the models that ship. Run each as `python -m`."""
