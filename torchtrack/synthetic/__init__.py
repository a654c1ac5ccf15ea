"""Synthetic faces with exact ground truth, for the demo, the tests and the experiments."""

from torchtrack.synthetic.clips import SyntheticClip, make_clip
from torchtrack.synthetic.faces import EMOTIONS

__all__ = ["EMOTIONS", "SyntheticClip", "make_clip"]
