"""Linear classifiers over a sentence's words. `hermesish lab profile` fits them.

They need no embedding model, so they also serve `-p` and the hook.
"""

import math
from functools import cache
from itertools import pairwise, repeat
from pathlib import Path

import msgspec
from msgspec import Struct

from hermesish.text import lazy_pattern

CLASSIFIERS_FILE = Path(__file__).parent / "sentence_classifiers.json"

# Unlike the search tokenizer, this keeps stop words and punctuation, which show a sentence's kind.
_TOKEN = lazy_pattern(r"[a-z]+(?:'[a-z]+)?|\d+|[^\s\x00-\x7f]|[?:\"`{(=]")
_MAX_CHARACTERS = 400


def word_features(sentence: str) -> set[str]:
    """Its words and pairs of adjacent words. In Japanese, each character is a word."""
    tokens = _TOKEN.findall(sentence[:_MAX_CHARACTERS].lower().replace("’", "'"))
    words = ["^", *("0" if token.isdigit() else token for token in tokens)]
    return {*words, *map(" ".join, pairwise(words))}


class SentenceClassifier(Struct, frozen=True):
    bias: float
    weights: dict[str, float]

    def log_odds(self, sentence: str) -> float:
        features = word_features(sentence)
        total = math.fsum(map(self.weights.get, features, repeat(0.0)))
        return self.bias + total / math.sqrt(len(features))


class SentenceClassifiers(Struct, frozen=True):
    lasting: SentenceClassifier
    """Whether it says something lasting about the user: "I can't do dairy"."""
    request: SentenceClassifier
    """Whether it asks or orders, rather than tells."""
    personal_request: SentenceClassifier
    """Whether the right answer depends on who asks: "Plan a dinner", but not "Sort this list"."""


@cache
def bundled_classifiers() -> SentenceClassifiers:
    return msgspec.json.decode(CLASSIFIERS_FILE.read_bytes(), type=SentenceClassifiers)
