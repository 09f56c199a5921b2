"""Chooses the excerpts that best say what a session was about."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hermesish.nlp.rarity import content_words
from hermesish.nlp.recap_requests import find_recap_request
from hermesish.nlp.salience import salience_score
from hermesish.nlp.tokenizer import normalize_line
from hermesish.retrieval.query import is_pleasantry
from hermesish.store.reader import Passage
from hermesish.text import split_sentences

_MAX_SENTENCES = 8
_COUNTED_WORDS = 6
_MIN_RARITY = 10
# The first message with any content usually names the subject, and later ones lean on it.
_OPENER_WEIGHT = 2.0


class Excerpt(NamedTuple):
    message: Passage
    text: str

    def shortened(self, size: int) -> str:
        """Within this many bytes, which track tokens better than characters do across languages."""
        text = self.text if self.message.role == "user" else f"(assistant) {self.text}"
        if len(text.encode()) <= size:
            return text
        head = text.encode()[: max(0, size - len("…".encode()))].decode(errors="ignore")
        whole_words, _, partial = head.rpartition(" ")
        return f"{whole_words if whole_words and len(partial.encode()) < 12 else head}…"


def best_excerpts(messages: Sequence[Passage], count: int) -> list[Excerpt]:
    """The best first. Each adds words that the others lack, so thanks and repeats are left out."""
    candidates = [Excerpt(message, _without_lead_in(message.text)) for message in messages]
    remaining = [excerpt for excerpt in candidates if _has_content(excerpt)]
    weights = {excerpt: math.sqrt(salience_score(excerpt.text[:200])) for excerpt in remaining}
    if remaining:
        weights[remaining[0]] *= _OPENER_WEIGHT
    chosen: list[Excerpt] = []
    seen: set[tuple[str, ...]] = set()
    while remaining and len(chosen) < count:
        best = max(remaining, key=lambda excerpt: weights[excerpt] * _rarity(excerpt.text, seen))
        chosen.append(best)
        seen.update(word.terms for word in content_words(best.text[:200]))
        remaining = [excerpt for excerpt in remaining if _rarity(excerpt.text, seen) >= _MIN_RARITY]
    return chosen


def _has_content(excerpt: Excerpt) -> bool:
    text, message = excerpt.text[:200], excerpt.message
    if message.echo or _rarity(text) < _MIN_RARITY or is_pleasantry(normalize_line(text)):
        return False
    recap = find_recap_request(text, message.time)
    return not recap or _rarity(recap.rest) >= _MIN_RARITY


def _without_lead_in(text: str) -> str:
    """On one line, from the first sentence that says something: not "Thanks!" or "Hi there."."""
    for sentence in split_sentences(text)[:_MAX_SENTENCES]:
        if _rarity(sentence) >= _MIN_RARITY and not is_pleasantry(normalize_line(sentence)):
            return " ".join(text[text.index(sentence) :].split())
    return " ".join(text.split())


def _rarity(text: str, seen: Collection[tuple[str, ...]] = ()) -> float:
    """Of its rarest new words only, so that length alone does not win."""
    new = (word.rarity for word in content_words(text[:200]) if word.terms not in seen)
    return sum(sorted(new)[-_COUNTED_WORDS:])
