"""Keeps recall from returning memories of one emotion over and over."""

import math
from collections import Counter
from collections.abc import Sequence

from hermesish.schema.results import EMOTIONS

MAX_RECENT_EMOTIONS = 50


def emotion_entropy(emotions: Sequence[str]) -> float:
    """Normalised Shannon entropy: 0 for a single emotion, 1 for an even mix or for none at all."""
    counts = Counter(name for name in emotions[-MAX_RECENT_EMOTIONS:] if name in EMOTIONS)
    shares = [count / counts.total() for count in counts.values()]
    return sum(share * math.log(1 / share, len(EMOTIONS)) for share in shares) if shares else 1


def diversify_probability(emotions: Sequence[str]) -> float:
    """How often a recall's last slot goes to a memory with a different emotion."""
    entropy = emotion_entropy(emotions)
    return 0.08 if entropy > 0.7 else 0.15 if entropy >= 0.4 else 0.35
