"""From clips to results: `analyze` in memory, and the job behind `run` and `parts` on disk."""

from torchtrack.analysis.api import analyze
from torchtrack.analysis.results import Result

__all__ = ["Result", "analyze"]
