"""A text's content words, each with how rare it is in the language at large.

Counts from the workspace cannot say that: in ten messages every word is rare, and a recurring
problem looks common. A tokenizer's vocabulary can, because it is in order of frequency.
"""

import math
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from hermesish.nlp.tokenizer import is_stop_word, normalize, term_spans
from hermesish.nlp.vocabulary import rank_of
from hermesish.text import HANGUL, HIRAGANA, KANJI, KATAKANA, lazy_pattern

_COMMON_TOKENS = 63_353
_MAX_RARITY = 9.5
_CJK_WORD = lazy_pattern(f"[{KANJI}]+|[{KATAKANA}]{{2,}}|[{HANGUL}]+")
_KANA_RUN = lazy_pattern(f"[{HIRAGANA}]{{2,}}")
_FILLER_ENGLISH = """today tonight yesterday morning evening still really please thanks thank hi hey
hello ok okay yes yeah ugh oh wow anyway bit lot keep keeps kept got get went go going"""
_FILLER_TERMS = frozenset(term for term, _, _ in term_spans(_FILLER_ENGLISH))
_FILLER_JAPANESE = lazy_pattern(
    "今日|今朝|今夜|今晩|昨日|明日|最近|今度|今回|自分|本当|一番|方法|大丈夫|全然|相変|少々"
    f"|(?<![{KANJI}])[私僕俺何今時事方人的中前後又教思言行来見出願下少気日](?![{KANJI}])"
)


class Word(NamedTuple):
    terms: tuple[str, ...]
    rarity: float
    """Roughly the negative log of the share of messages that would contain it."""

    def share_in(self, terms: Collection[str]) -> float:
        if len(self.terms) == 1:
            return float(self.terms[0] in terms)
        # Squared, because one kanji of a compound is weak evidence of the compound.
        return (sum(term in terms for term in self.terms) / len(self.terms)) ** 2


_rarity_of: Callable[[Word], float] = attrgetter("rarity")


@lru_cache(maxsize=50_000)
def _rarity(*spellings: str) -> float:
    ranks = (rank_of(spelling.encode()) for spelling in spellings)
    rank = min((rank for rank in ranks if rank is not None), default=_COMMON_TOKENS)
    if rank >= _COMMON_TOKENS:
        return _MAX_RARITY
    return max(1.0, 1.5 * math.log(max(1, rank) / 150))


@lru_cache(maxsize=4096)
def content_words(text: str) -> tuple[Word, ...]:
    normalized = rest = normalize(text)
    runs: list[str] = []
    if not normalized.isascii():
        normalized = _FILLER_JAPANESE.sub(" ", normalized)
        runs, rest = _CJK_WORD.findall(normalized), _CJK_WORD.sub(" ", normalized)
    rarities: dict[tuple[str, ...], float] = {}
    for run in runs:
        # The vocabulary has few whole Japanese words, so longer ones go by their length.
        rarity = _rarity(run) * 0.8 if len(run) == 1 else min(_MAX_RARITY, 6 + len(run) / 2)
        rarities[tuple(term for term, _, _ in term_spans(run))] = rarity
    for term, start, end in term_spans(rest):
        if not is_stop_word(term) and term not in _FILLER_TERMS:
            rarities[(term,)] = _rarity(f" {rest[start:end]}", f" {term}")
    if not rarities:  # Written in hiragana alone.
        runs = _KANA_RUN.findall(rest)
        rarities = {tuple(term for term, _, _ in term_spans(run)): 4.0 for run in runs}
    return tuple(Word(terms, rarity) for terms, rarity in rarities.items() if terms)


def total_rarity(words: Sequence[Word]) -> float:
    return sum(map(_rarity_of, words))


def matched_rarity(words: Sequence[Word], terms: Collection[str]) -> float:
    total = 0.0
    for word in words:  # Recall spends much of its time here, and most words are absent.
        if word.terms[0] in terms or len(word.terms) > 1:
            total += word.rarity * word.share_in(terms)
    return total
