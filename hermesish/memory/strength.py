"""How memories fade and strengthen. It is all worked out when reading; nothing runs meanwhile."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hermesish.schema.journal import RecallOutcome
from hermesish.schema.results import EMOTIONS

WATCHED = 50
"""How many of the latest recalls the watchdog looks at."""

_DAY = 86_400
# Each outcome moves strength and intensity a share of the way to a bound, so neither runs away.
_STRENGTH = {"used": (1.0, 0.15), "ignored": (-0.5, 0.05), "rejected": (-1.0, 0.4)}
_INTENSITY = {"used": (1.25, 0.1), "ignored": (0.8, 0.02), "rejected": (0.6, 0.2)}


@dataclass(frozen=True)
class RecallStats:
    """What recalls have left on a memory or a message."""

    strength: float = 0
    uses: int = 0
    last_used: float = 0
    intensity: float = 1
    """Scales all of its emotions alike, so that their direction stays."""

    def after(self, outcome: RecallOutcome, epoch: float) -> "RecallStats":
        used = outcome == "used"
        return RecallStats(
            _toward(self.strength, *_STRENGTH[outcome]),
            self.uses + used,
            max(epoch, self.last_used) if used else self.last_used,
            _toward(self.intensity, *_INTENSITY[outcome]),
        )


def _toward(value: float, bound: float, share: float) -> float:
    return value + share * (bound - value)


def half_life(uses: int, once_pinned: bool, weight: float) -> float:
    """In days. `weight` is its intensity or its importance, whichever is higher."""
    base = 60 if once_pinned else 45 if uses > 5 else 30
    return base * (1 + 4 * max(0, weight - 0.5))


def retention(seconds: float, half_life_days: float) -> float:
    return math.exp2(-max(0, seconds) / _DAY / half_life_days)


def emotion_entropy(feelings: Sequence[str]) -> float:
    """Normalised Shannon entropy. With nothing felt yet, there is no rut."""
    counts = Counter(it for it in feelings[-WATCHED:] if it in EMOTIONS)
    shares = [count / counts.total() for count in counts.values()]
    return sum(it * math.log(1 / it, len(EMOTIONS)) for it in shares) if shares else 1


def diversify_probability(feelings: Sequence[str]) -> float:
    """How often the last place goes to a memory of another kind."""
    entropy = emotion_entropy(feelings)
    return 0.08 if entropy > 0.7 else 0.15 if entropy >= 0.4 else 0.35
