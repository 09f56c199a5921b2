"""Finds the later statements that may have changed an earlier one, with no model's help."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from hermesish.nlp import salience
from hermesish.nlp.changes import attributes, tells_of_change
from hermesish.nlp.near_duplicates import (
    Statement,
    are_distinct,
    parse_statement,
    word_overlap,
)
from hermesish.nlp.rarity import Word
from hermesish.nlp.tokenizer import normalize_line, tokenize
from hermesish.retrieval.query import SURE_REQUEST_ODDS, is_request
from hermesish.retrieval.query_context import QueryContext
from hermesish.store.reader import Passage
from hermesish.text import split_sentences

_MAX_SENTENCES = 12
_MAX_WORDS = 12
_MAX_POSTINGS = 3000
_CANDIDATES = 60
_MAX_UPDATES = 2
# The words with which a change of each attribute is told, for finding candidates.
_ATTRIBUTE_WORDS = {
    "home": "moved relocated address 越 住",
    "job": "job resigned started 転職 退職 入社",
    "manager": "manager boss supervisor report 上司 上長",
}
# A strength of 1 is enough. It takes this much rarity in shared words, or this cosine.
_FULL_RARITY = 12
_NO_COSINE, _FULL_COSINE = 0.3, 0.55
_RARE, _RARE_COUNT = 7, 4
# So that no word of a short history counts as common.
_ASSUMED_OTHER_PASSAGES = 1000
_MIN_OVERLAP = 0.4
_NUMBER_ONLY_FACTOR = 0.7


class Update(NamedTuple):
    row: Passage
    sentence: str
    strength: float


def find_updates(context: QueryContext, row: Passage, text: str) -> list[Update]:
    """Oldest first. `text` is the part of `row` that is recalled."""
    found = _strongest(context, row, text, _MAX_UPDATES)
    if found:  # What replaced it may have been replaced in turn.
        latest = max(found, key=_time)
        found += _strongest(context, latest.row, latest.sentence, 1)
    return sorted(found, key=_time)


def _strength(update: Update) -> tuple[float, tuple[float, int]]:
    return update.strength, _time(update)


def _time(update: Update) -> tuple[float, int]:
    return update.row.epoch, update.row.place


def _strongest(context: QueryContext, row: Passage, text: str, count: int) -> list[Update]:
    old = parse_statement(text)
    if old.qualifiers[2] and not salience.PERSONAL.search(text):
        return []
    stored = context.vector_query.stored if context.vector_query else None
    vector_query = stored.query_for(row.digest) if stored else None
    scope = replace(context.scope, since=row.epoch)
    rows = context.reader.rows(_ids_sharing_words(context, old), scope)
    if vector_query:
        rows += context.reader.with_digests(vector_query.nearest(_CANDIDATES), scope)
    rows = [later for later in rows if _may_follow(context, row, later)]
    cosines = vector_query.best_cosines(later.digest for later in rows) if vector_query else {}
    # The same words again, as in a fork, need only their latest copy.
    unique = {later.digest: later for later in sorted(rows, key=lambda r: r.order, reverse=True)}
    weights = [(word, _weight(context, old, word)) for word in old.words]
    bonus = bool(attributes(old.text)) + 0.5

    def ceiling(later: Passage) -> float:
        """What `_link` gives at most, for a small part of its cost."""
        overlap = _overlap(weights, set(tokenize(later.text)), cosines.get(later.digest, 0))
        return round(overlap + bonus, 4)

    found: list[Update] = []
    ceilings = {later: ceiling(later) for later in unique.values()}
    for later in sorted(ceilings, key=ceilings.__getitem__, reverse=True):
        if ceilings[later] < (found[-1].strength if len(found) == count else 1):
            break
        sentences = _statements(later.text)
        for_sentence = (
            Update(later, part, _link(old, weights, part, cosines.get(later.digest, 0)))
            for part in _with_next(sentences)
        )
        best = max(for_sentence, key=_strength, default=None)
        if best and best.strength >= 1:
            found = heapq.nlargest(count, [*found, best], key=_strength)
    return found


@lru_cache(maxsize=4096)
def _statements(text: str) -> list[str]:
    sentences = split_sentences(text)[:_MAX_SENTENCES]
    return [
        sentence
        for sentence in sentences
        if not (
            salience.is_general_question(sentence)
            or is_request(normalize_line(sentence), SURE_REQUEST_ODDS)
        )
        and not parse_statement(sentence).qualifiers[2]
    ]


def _with_next(sentences: Sequence[str]) -> list[str]:
    """One sentence may name the subject, and the next tell of its change."""
    return [" ".join(sentences[start : start + 2]) for start in range(len(sentences))]


def _may_follow(context: QueryContext, row: Passage, later: Passage) -> bool:
    is_users = later.role == "user" or later.kind == "memory"
    if not is_users or later.digest == row.digest or later.key == row.key:
        return False
    if later.key in context.excluded_keys or later.key in context.superseded_keys:
        return False
    return later.epoch > row.epoch or (later.source == row.source and later.place > row.place)


def _ids_sharing_words(context: QueryContext, old: Statement) -> list[int]:
    reader, scores = context.reader, defaultdict[int, float](float)
    words = heapq.nlargest(_MAX_WORDS, old.words, key=lambda word: _weight(context, old, word))
    weights = {word.terms: _weight(context, old, word) for word in words}
    for name in sorted(attributes(old.text)):
        weights |= {tuple(tokenize(word)): _FULL_RARITY for word in _ATTRIBUTE_WORDS[name].split()}
    for terms, weight in weights.items():
        if 0 < min(map(reader.count, terms)) <= _MAX_POSTINGS:
            for id in reader.ids_with_terms(*terms):
                scores[id] += weight
    # Cut between two scores, so that ids never decide a tie.
    floor = min(heapq.nlargest(4 * _CANDIDATES, scores.values()), default=0)
    infos = reader.passage_infos((id for id in scores if scores[id] >= floor), context.scope)
    infos.sort(key=lambda info: (-scores[info.id], -info.epoch, info.key, info.part))
    return [info.id for info in infos[: 4 * _CANDIDATES]]


def _weight(context: QueryContext, old: Statement, word: Word) -> float:
    """Names count double, as do rare words and what the message at hand is about."""
    is_name = any(set(word.terms) <= set(tokenize(name)) for name in old.names)
    count = min(map(context.reader.count, word.terms))
    is_rare, rarity = word.rarity >= _RARE and count <= _RARE_COUNT, word.rarity
    if rarity < _RARE and not is_name:
        # An everyday word that this user says all the time does not show a shared subject.
        passages = context.reader.totals[0] + _ASSUMED_OTHER_PASSAGES
        rarity = min(rarity, 1 + math.log(passages / max(1, count)))
    return rarity * (1 + max(is_name, is_rare, word.share_in(context.query.terms)))


def _overlap(weights: Sequence[tuple[Word, float]], terms: Collection[str], cosine: float) -> float:
    shared = sum(weight * word.share_in(terms) for word, weight in weights)
    return shared / _FULL_RARITY + max(0, (cosine - _NO_COSINE) / (_FULL_COSINE - _NO_COSINE))


def _link(old: Statement, weights: Sequence[tuple[Word, float]], text: str, cosine: float) -> float:
    """How strongly the text is about the same thing. It is 0 if nothing suggests a change."""
    new = parse_statement(text)
    old_values, new_values = set(old.qualifiers[0]), set(new.qualifiers[0])
    # A number can replace a number, and a weekday or month another.
    kinds = {value[-1].isdigit() for value in old_values}
    has_other_number = any(value[-1].isdigit() in kinds for value in new_values - old_values)
    is_variant = word_overlap(old, new) >= _MIN_OVERLAP and are_distinct(old, new)
    is_change = is_variant or tells_of_change(text)
    if not (is_change or has_other_number):
        return 0
    same_attribute = not attributes(old.text).isdisjoint(attributes(text))
    strength = _overlap(weights, new.terms, cosine) + same_attribute + is_variant / 2
    return round(strength * (1 if is_change else _NUMBER_ONLY_FACTOR), 4)
