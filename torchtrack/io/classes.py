"""Class names as people type them."""

import unicodedata

_SPELLINGS = {
    "anger": ("angry",),
    "contempt": ("contemptuous",),
    "disgust": ("disgusted",),
    "fear": ("afraid", "fearful", "scared"),
    "happiness": ("happy", "joy"),
    "sadness": ("sad",),
    "surprise": ("surprised",),
}
_CLASS_OF = {word: name for name, words in _SPELLINGS.items() for word in words}


def canonical_class(label: str) -> str:
    """One name for each class, in lower case.

    >>> canonical_class(" HAPPY"), canonical_class("Mild  Pain")
    ('happiness', 'mild pain')
    """
    name = " ".join(unicodedata.normalize("NFC", label).lower().split())
    return _CLASS_OF.get(name, name)
