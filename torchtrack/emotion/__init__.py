"""Name the facial expression in tracks. See docs/emotion.md."""

from torchtrack.emotion.classifier import EmotionClassifier
from torchtrack.emotion.live import LiveReader
from torchtrack.emotion.reading import Episode, Reading
from torchtrack.emotion.shots import clip_features
from torchtrack.measures import MEASURES

__all__ = ["MEASURES", "EmotionClassifier", "Episode", "LiveReader", "Reading", "clip_features"]
