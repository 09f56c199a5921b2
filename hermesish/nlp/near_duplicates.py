"""Whether two texts say the same thing. Another number, date, name or negation never does."""

import re
from dataclasses import dataclass
from functools import lru_cache

from hermesish.nlp import salience
from hermesish.nlp.rarity import Word, content_words, matched_rarity, total_rarity
from hermesish.nlp.tokenizer import normalize, tokenize
from hermesish.text import lazy_pattern, split_sentences

SAME_WORDS = 0.66
CLOSE_COSINE, SAME_COSINE = 0.7, 0.84
_SOME_WORDS = 0.35

_SPELT = """two three four five six seven eight nine ten eleven twelve""".split()  # noqa: SIM905
_NUMERALS = dict(zip(_SPELT, map(str, range(2, 13)), strict=True))
_NUMERALS |= dict(zip("一二三四五六七八九十", map(str, range(1, 11)), strict=True))
_FIGURE = lazy_pattern(
    rf"\d+(?:[.:]\d+)*|\b(?:{'|'.join(_SPELT)}|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred"
    r"|thousand|second|third|fourth|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february"
    r"|march|april|(?<=in )may|june|july|august|september|october|november|december)(?=s?\b)"
    r"|[月火水木金土日](?=曜)|[一二三四五六七八九十百千]+(?=[時日月年円人個回本枚冊万])(?!日中)"
)
_NEGATION = lazy_pattern(
    r"\b(?:not|no|never|cannot|without|neither|nor|unable|nothing|nobody|none|stopped|hardly"
    r"|cant|dont|doesnt|didnt|wont|isnt)\b|n't\b"
    r"|(?<![少危])な(?:い|かった|くて|くな)|ません|[らかれでえき]ず"
)
_TRAILING_QUESTION = lazy_pattern(r"[,、;—] ?[^,、;—]*[?？]\W*$")


@dataclass(frozen=True)
class Statement:
    words: tuple[Word, ...]
    terms: frozenset[str]
    qualifiers: tuple[frozenset[str], bool, bool]
    """Its numbers and dates, whether it is negated, and whether it is only a question."""
    names: frozenset[str]


@lru_cache(maxsize=8192)
def parse_statement(text: str) -> Statement:
    # "My knee hurts again. What should I do?" says that the knee hurts.
    parts = [_TRAILING_QUESTION.sub("", it) for it in split_sentences(text)]
    told = [it for it in parts if not salience.is_question(it)]
    said = " ".join(told) if content_words(" ".join(told)) else text
    folded = re.sub(r"(?<=\d),(?=\d{3})", "", normalize(said))
    figures = frozenset(_NUMERALS.get(it, it) for it in _FIGURE.findall(folded))
    asks = said is text and salience.is_question(text)
    qualifiers = (figures, _NEGATION.search(folded) is not None, asks)
    names = frozenset(map(normalize, salience.NAME.findall(said)))
    return Statement(content_words(said), frozenset(tokenize(said)), qualifiers, names)


def word_overlap(one: Statement, other: Statement) -> float:
    """From 0 to 1: the weight of the words that they share."""
    total = total_rarity(one.words) + total_rarity(other.words)
    shared = matched_rarity(one.words, other.terms) + matched_rarity(other.words, one.terms)
    return shared / total if total else 0


def is_near_duplicate(one: Statement, other: Statement, cosine: float | None = None) -> bool:
    if one.qualifiers != other.qualifiers or (
        _has_own_name(one, other) and _has_own_name(other, one)
    ):
        return False
    shared = word_overlap(one, other)
    if cosine is None:
        return shared >= SAME_WORDS
    # Shared words that mean something else, such as another object, pull the cosine down.
    enough = SAME_WORDS if cosine < CLOSE_COSINE else _SOME_WORDS if cosine < SAME_COSINE else 0
    return shared >= enough and (cosine >= 0.55 or shared > 0.95)


def _has_own_name(one: Statement, other: Statement) -> bool:
    return any(not other.terms.issuperset(tokenize(name)) for name in one.names)
