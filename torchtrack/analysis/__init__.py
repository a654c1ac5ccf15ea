"""From clips to results: `analyze` in memory, and `FolderRun` for `run` and `parts` on disk."""

from torchtrack.analysis.api import analyze
from torchtrack.analysis.results import Result

__all__ = ["Result", "analyze"]
