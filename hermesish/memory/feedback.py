"""Judges whether a recalled hit was used, ignored or rejected, and keeps count."""

import re

from msgspec import Struct

from hermesish.nlp.rarity import content_words, matched_rarity
from hermesish.nlp.tokenizer import tokenize
from hermesish.schema.journal import RecallOutcome
from hermesish.text import lazy_pattern

# (target, rate): each outcome moves the value part of the way to a target, which bounds it.
_STRENGTH_UPDATES = {"used": (1.0, 0.15), "ignored": (-0.5, 0.05), "rejected": (-1.0, 0.4)}
_INTENSITY_UPDATES = {"used": (1.25, 0.1), "ignored": (0.8, 0.02), "rejected": (0.6, 0.2)}
_MIN_REUSED_RARITY = 12
_REJECTION = lazy_pattern(
    r"\b(?:irrelevant|unrelated|(?:not|n[’']t) (?:relevant|related|what i (?:meant|said|asked))"
    r"|nothing to do with|that(?:[’']s| is) (?:wrong|not (?:true|right|it))|never said|outdated"
    r"|(?:stop|don[’']t) (?:bring|mention)\w*)\b"
    "|関係な|関係あり?ません|(?:それは|いや、?)違|その話(?:じゃ|では)な",
    re.I,
)


def classify_outcome(recalled: str, query: str, reply: str, next_message: str) -> RecallOutcome:
    if _REJECTION.search(next_message[:300]):
        return "rejected"
    # Only words that were not in the query can show that the memory was used.
    query_terms = set(tokenize(query[:4000]))
    new_words = [word for word in content_words(recalled) if not word.share_in(query_terms)]
    later_terms = set(tokenize(f"{reply[:8000]} {next_message[:2000]}"))
    needed = min(_MIN_REUSED_RARITY, 0.6 * sum(word.rarity for word in new_words))
    return "used" if new_words and matched_rarity(new_words, later_terms) >= needed else "ignored"


class RecallStats(Struct, frozen=True):
    """The combined effect of all recall outcomes on one memory or message."""

    strength: float = 0
    uses: int = 0
    last_used: float = 0
    intensity: float = 1
    """Scales all emotions alike, so their proportions stay the same."""

    def after(self, outcome: RecallOutcome, timestamp: float) -> "RecallStats":
        used = outcome == "used"
        return RecallStats(
            _move_toward(self.strength, *_STRENGTH_UPDATES[outcome]),
            self.uses + used,
            max(timestamp, self.last_used) if used else self.last_used,
            _move_toward(self.intensity, *_INTENSITY_UPDATES[outcome]),
        )


def _move_toward(value: float, target: float, rate: float) -> float:
    return value + rate * (target - value)
