"""From clips to results: `analyze` in memory, and `FolderRun` for `run` and `parts` on disk."""

from torchtrack.analysis.api import analyze
from torchtrack.analysis.live import LiveAnalyzer
from torchtrack.analysis.results import Result

__all__ = ["LiveAnalyzer", "Result", "analyze"]
