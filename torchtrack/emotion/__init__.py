"""Name the facial expression in finished tracks."""

from torchtrack.emotion.classifier import EmotionClassifier, clip_features
from torchtrack.emotion.features import MEASURES
from torchtrack.emotion.reading import Episode, Reading

__all__ = ["MEASURES", "EmotionClassifier", "Episode", "Reading", "clip_features"]
