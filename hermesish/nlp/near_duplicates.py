"""Whether two texts say the same thing, for counting. Nothing is discarded on this evidence."""

import re
from functools import lru_cache

from msgspec import Struct

from hermesish.nlp import salience
from hermesish.nlp.contrast import may_differ, parse_slots
from hermesish.nlp.rarity import Word, content_words, matched_rarity, total_rarity
from hermesish.nlp.tokenizer import normalize, tokenize
from hermesish.text import lazy_pattern, split_sentences

CLOSE_COSINE = 0.7
# The closer the embeddings, the fewer words need be shared: (minimum cosine, minimum overlap).
_THRESHOLDS = ((0.84, 0), (CLOSE_COSINE, 0.35), (0.55, 0.66))
_MIN_OVERLAP, _CERTAIN_OVERLAP = 0.66, 0.95

_SPELT = """two three four five six seven eight nine ten eleven twelve""".split()  # noqa: SIM905
_NUMERALS = dict(zip(_SPELT, map(str, range(2, 13)), strict=True))
_NUMERALS |= dict(zip("一二三四五六七八九十", map(str, range(1, 11)), strict=True))
_NUMBER_OR_DATE = lazy_pattern(
    rf"(?:(?<![a-z\d])[-−])?\d+(?:[.:]\d+)*|\b(?:{'|'.join(_SPELT)}|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred"
    r"|thousand|second|third|fourth|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february"
    r"|march|april|(?<=in )may|june|july|august|september|october|november|december)(?=s?\b)"
    r"|[月火水木金土日](?=曜)|[一二三四五六七八九十百千]+(?=[時日月年円人個回本枚冊万])(?!日中)"
)
_NEGATION = lazy_pattern(
    r"\b(?:not|no|never|cannot|without|neither|nor|unable|nothing|nobody|none|stopped|hardly"
    r"|cant|dont|doesnt|didnt|wont|isnt)\b|n't\b"
    r"|(?<![少危])な(?:い|かった|くて|くな)|ません|[らかれでえき]ず|[不未非無](?=[一-龥])"
)
_TRAILING_QUESTION = lazy_pattern(r"[,、;—] ?[^,、;—]*[?？]\W*$")


class Statement(Struct, frozen=True):
    words: tuple[Word, ...]
    terms: frozenset[str]
    qualifiers: tuple[tuple[str, ...], bool, bool]
    """Its numbers and dates in order, whether it is negated, and whether it is only a question."""
    names: frozenset[str]
    text: str


@lru_cache(maxsize=8192)
def parse_statement(text: str) -> Statement:
    # "My knee hurts again. What should I do?" says that the knee hurts.
    sentences = [_TRAILING_QUESTION.sub("", sentence) for sentence in split_sentences(text)]
    stated = " ".join(sentence for sentence in sentences if not salience.is_question(sentence))
    is_question = not content_words(stated) and salience.is_question(text)
    stated = stated if content_words(stated) else text
    normalized = re.sub(r"(?<=\d),(?=\d{3})", "", normalize(stated))
    numbers = (_NUMERALS.get(word, word) for word in _NUMBER_OR_DATE.findall(normalized))
    qualifiers = (
        tuple(dict.fromkeys(numbers)),
        _NEGATION.search(normalized) is not None,
        is_question,
    )
    names = frozenset(map(normalize, salience.NAME.findall(stated)))
    return Statement(content_words(stated), frozenset(tokenize(stated)), qualifiers, names, stated)


def word_overlap(one: Statement, other: Statement) -> float:
    """From 0 to 1: the weight of the words that they share."""
    total = total_rarity(one.words) + total_rarity(other.words)
    shared = matched_rarity(one.words, other.terms) + matched_rarity(other.words, one.terms)
    return shared / total if total else 0


def is_near_duplicate(one: Statement, other: Statement, cosine: float | None = None) -> bool:
    overlap = word_overlap(one, other)
    if cosine is None:
        is_close = overlap >= _MIN_OVERLAP
    else:
        is_close = any(cosine >= floor and overlap >= needed for floor, needed in _THRESHOLDS)
    return (is_close or overlap > _CERTAIN_OVERLAP) and not are_distinct(one, other)


def are_distinct(one: Statement, other: Statement) -> bool:
    """Whether they may differ in meaning, however alike their words or embeddings are."""
    names_differ = _has_own_name(one, other) and _has_own_name(other, one)
    if one.qualifiers != other.qualifiers or names_differ:
        return True
    return may_differ(parse_slots(one.text), parse_slots(other.text))


def is_variant(one: Statement, other: Statement) -> bool:
    """Nearly the same words, with a difference that may be a correction."""
    return word_overlap(one, other) >= _MIN_OVERLAP and are_distinct(one, other)


def _has_own_name(one: Statement, other: Statement) -> bool:
    return any(not other.terms.issuperset(tokenize(name)) for name in one.names)
