"""What the ranker knows of each candidate. A name's first part is the one that a hit shows."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import filterfalse, pairwise
from operator import attrgetter
from typing import NamedTuple

from hermesish.nlp import salience
from hermesish.nlp.rarity import Word, content_words, matched_rarity, total_rarity
from hermesish.nlp.tokenizer import is_stop_word, normalize_line, tokenize
from hermesish.retrieval.candidates import QueryContext
from hermesish.store.reader import Passage

Features = dict[str, float]

LARGE = 30_000
"""The size of the workspaces on which the second gate is fitted."""

_USUAL = 700
_K1, _B = 1.0, 0.5
_WEEK = 7 * 86_400
_STRETCH = 12
_SUBSTANCE = 7


def largeness(passages: int) -> float:
    """0 up to the size of a few months' chats, 1 at LARGE, and more beyond."""
    return math.log(max(1, passages / _USUAL), LARGE / _USUAL)


class Reading(NamedTuple):
    """What can be said of a text whatever the query."""

    counts: Counter[str]
    content: list[str]
    traits: Features
    plain: str


@lru_cache(maxsize=4096)
def read(text: str) -> Reading:
    every = tokenize(text)
    stripped = text.rstrip()
    traits = {
        "asks": float(salience.is_question(stripped)),
        "personal": float(bool(salience.PERSONAL.search(text))),
        "dated": float(bool(salience.WHEN.search(text))),
        "names": float(bool(salience.NAME.search(text))),
    }
    return Reading(
        Counter(every), list(filterfalse(is_stop_word, every)), traits, normalize_line(text)
    )


@dataclass(frozen=True, slots=True)
class _Match:
    row: Passage
    reading: Reading
    bm25: float
    present: frozenset[str]
    is_said: bool
    cosine: float | None
    """Of its closest sentence."""


_place, _bm25, _terms_present = map(attrgetter, ("row.place", "bm25", "present"))


class RelevanceFeatures:
    """The candidates of one cue, each among its neighbours."""

    def __init__(
        self, cue: QueryContext, candidates: Sequence[Passage], beside: Sequence[Passage]
    ) -> None:
        self._cue = cue
        self._idf = {term: cue.idf(term) for term in cue.query.terms}
        self._total = sum(self._idf.values()) or 1
        typed = (*cue.query.phrases, "" if cue.query.asks else cue.query.literal)
        self._typed = list(filter(None, typed))
        self._pairs = set(pairwise(cue.query.sequence))
        rows = {row.id: row for row in [*beside, *candidates]}
        digests = [it.digest for it in rows.values()]
        cosines = cue.likeness.best_cosines(digests) if cue.likeness else {}
        self._whole = cue.likeness.cosines(digests) if cue.likeness else {}
        self._matches = {id: self._match(row, cosines.get(row.digest)) for id, row in rows.items()}
        self._at = {
            (it.source, it.place): self._matches[it.id] for it in rows.values() if not it.part
        }
        own = [self._matches[row.id] for row in candidates]
        self._best = max((it.bm25 for it in own), default=0) or 1
        self._known = frozenset[str]().union(*(it.present for it in own))
        self._by_source: dict[str, list[_Match]] = defaultdict(list)
        for it in sorted(own, key=_place):
            self._by_source[it.row.source].append(it)
        self._coverage = cache(self._coverage_of)
        self._rarity = cache(self._rarity_of)

    def for_rank(self, row: Passage) -> Features:
        """Relative to the other candidates."""
        match, query = self._matches[row.id], self._cue.query
        traits = match.reading.traits
        pairs = self._pairs.intersection(pairwise(match.reading.content))
        text = match.reading.plain if (match.present or not query.terms) else ""
        return {
            "words.bm25": match.bm25 / self._best,
            "words.coverage": self._coverage(match.present),
            "words.rare": self._rarity(match.present),
            "words.pairs": len(pairs) / max(2, len(self._pairs)),
            "as_typed": float(any(map(text.__contains__, self._typed))),
            **self._context(match),
            **self._who_and_when(match),
            "detail.length": math.log1p(min(row.length, 80)) - 3,
            "detail.question": traits["asks"],
            "detail.personal": traits["personal"],
            "detail.dated": traits["dated"],
            "detail.names": traits["names"],
            "detail.opening": float(match.is_said and row.place <= 2),
            "source.pasted": float(row.role == "tool" or row.kind == "attachment"),
            "source.echo": float(row.echo),
            **(self._meaning(match) if self._cue.likeness else {}),
        }

    def for_gate(self, row: Passage) -> Features:
        """Absolute: the same whatever else was found."""
        match, query = self._matches[row.id], self._cue.query
        before, _ = self._partners(match, -1)
        own = match.reading.counts.keys()
        whole = total_rarity(query.words) or 1
        mass = matched_rarity(query.words, own)
        exchange = (
            matched_rarity(query.words, own | before.reading.counts.keys()) if before else mass
        )
        stretch = self._stretch(match)
        theirs, size = content_words(row.text), self._cue.reader.totals[0]
        signals = {
            "bias": 1.0,
            "mass": math.log1p(mass),
            "share": mass / whole,
            "rarest": max((it.rarity * it.share_in(own) for it in query.words), default=0) / 10,
            "exchange": exchange / whole,
            "stretch": matched_rarity(query.words, _present(stretch)) / whole,
            "their_share": matched_rarity(theirs, self._idf) / (total_rarity(theirs) or 1),
            "known": matched_rarity(query.words, self._known) / whole,
            "query_weight": math.log1p(min(whole, 100)),
            "about_the_past": float(query.looks_back),
            "request": float(query.is_request),
            "pleasantry": float(query.is_pleasantry),
            "about_the_assistant": float(query.is_about_the_assistant),
            "own_affairs": float(query.is_personal),
            "telling": max(
                (self._telling(word) for word in query.words if word.share_in(own) == 1), default=0
            ),
            "new_workspace": min(1, max(0, math.log(350 / max(1, size), 6))),
            "size": math.log(min(max(size, 10), 5000)) - 6,
        }
        if match.cosine is not None:
            signals["cosine"] = match.cosine
            signals["whole_cosine"] = self._whole[row.digest]
            signals["exchange_cosine"] = max(match.cosine, self._cosine(before) if before else 0)
        return signals

    def speaks_to_it(self, row: Passage) -> bool:
        """Whether it bears on the cue itself, or answers a question. "I see" does neither."""
        match = self._matches[row.id]
        before, _ = self._partners(match, -1)
        said = total_rarity(content_words(row.text))
        if match.present or (said >= _SUBSTANCE and (match.cosine or 0) >= 0.3):
            return True
        return said >= _SUBSTANCE * (1 if before and before.reading.traits["asks"] else 3)

    def _telling(self, word: Word) -> float:
        """Near 1 for a word that is rare in the language, and not everywhere in this workspace."""
        share = min(map(self._cue.reader.count, word.terms)) / (100 + self._cue.reader.totals[0])
        return max(0, word.rarity - 6) / 3.5 / (1 + 30 * share)

    def _stretch(self, match: _Match) -> list[_Match]:
        """The candidates in the same part of a session. A long one has many subjects."""
        row = match.row
        others = self._by_source[row.source] if match.is_said else [match]
        start = bisect_left(others, row.place - _STRETCH, key=_place)
        return others[start : bisect_right(others, row.place + _STRETCH, start, key=_place)]

    def _match(self, row: Passage, cosine: float | None) -> _Match:
        reading = read(row.text)
        counts = reading.counts
        present = [term for term in self._idf if term in counts]
        norm = _K1 * (1 - _B + _B * row.length / self._cue.reader.totals[1])
        bm25 = sum(self._idf[term] * counts[term] / (counts[term] + norm) for term in present)
        return _Match(row, reading, bm25, frozenset(present), row.session is not None, cosine)

    def _coverage_of(self, present: frozenset[str]) -> float:
        return math.fsum(map(self._idf.__getitem__, present)) / self._total

    def _rarity_of(self, present: frozenset[str]) -> float:
        wanted = self._cue.query.words
        return matched_rarity(wanted, present) / total_rarity(wanted) if wanted and present else 0

    def _partners(self, match: _Match, step: int) -> tuple[_Match | None, _Match | None]:
        """The other speaker's message next to it, and this speaker's own beyond that.

        Only in a dialogue: entries in a row from one writer say little about each other.
        """
        row = match.row
        other = self._at.get((row.source, row.place + step)) if match.is_said else None
        if other is None or other.row.role == row.role:
            return None, None
        own = self._at.get((row.source, row.place + 2 * step))
        return other, own if own and own.row.role == row.role else None

    def _context(self, match: _Match) -> Features:
        (before, earlier), (after, later) = self._partners(match, -1), self._partners(match, 1)

        def score(it: _Match | None) -> float:
            return it.bm25 / self._best if it else 0

        stretch = self._stretch(match)
        near = match.present.union(*(it.present for it in (before, after, earlier, later) if it))
        exchange = match.present | before.present if before else match.present
        return {
            "context.before": score(before),
            "context.answers": score(before) * before.reading.traits["asks"] if before else 0,
            "context.after": score(after),
            "context.earlier": score(earlier),
            "context.later": score(later),
            "context.exchange": self._coverage(exchange - match.present),
            "context.near": self._coverage(near - exchange),
            "context.stretch": max(map(_bm25, stretch)) / self._best,
            "context.stretch_coverage": self._coverage(_present(stretch)),
        }

    def _who_and_when(self, match: _Match) -> Features:
        query, row, epoch = self._cue.query, match.row, match.row.epoch
        spoke = row.name == query.names[0] if query.names else row.role == query.role is not None
        spans = query.spans
        return {
            # A note or a memory has no speaker, and is no worse an answer for that.
            "speaker.named": float(
                spoke or (not match.is_said and bool(query.names or query.role))
            ),
            "speaker.also_named": float(row.name in query.names[1:]),
            "date.within": any(start <= epoch < end for start, end in spans) if spans else 0,
            "date.soon_after": any(0 <= epoch - end < _WEEK for _, end in spans) if spans else 0,
            "date.when": match.reading.traits["dated"] if query.asks_when else 0,
        }

    def _cosine(self, match: _Match) -> float:
        """A text that is not embedded yet gets what its words would usually give."""
        return 0.2 + 0.5 * self._rarity(match.present) if match.cosine is None else match.cosine

    def _meaning(self, match: _Match) -> Features:
        row, cosine = match.row, self._cosine(match)
        before, after = self._partners(match, -1)[0], self._partners(match, 1)[0]

        def gain(it: _Match | None) -> float:
            return max(0, self._cosine(it) - 0.25) if it else 0

        return {
            "meaning.sentence": cosine,
            "meaning.whole": self._whole.get(row.digest, cosine),
            "context.meaning_before": gain(before),
            "context.meaning_answers": gain(before) * before.reading.traits["asks"]
            if before
            else 0,
            "context.meaning_after": gain(after),
            "context.meaning_stretch": max(map(self._cosine, self._stretch(match))),
        }


def _present(matches: Sequence[_Match]) -> frozenset[str]:
    return frozenset[str]().union(*map(_terms_present, matches))
