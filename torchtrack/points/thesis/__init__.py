"""Jirajaras (2014), chapter 3. Point and equation numbers are the thesis's; see docs/thesis.md."""

from torchtrack.points.thesis.model import Thesis

__all__ = ["Thesis"]
