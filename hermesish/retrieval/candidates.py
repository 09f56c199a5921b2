"""The passages worth scoring: found by rare words, by meaning, by date, or next to those."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from hermesish.memory.graph import is_proper_name
from hermesish.memory.state import MemoryState
from hermesish.nlp.tokenizer import normalize, tokenize
from hermesish.retrieval.query import Query
from hermesish.store.reader import IndexReader, Passage, SearchFilter

if TYPE_CHECKING:
    from hermesish.retrieval.embeddings.vector_query import VectorQuery

POSTINGS = 30_000
"""How many postings are read, rarest term first; or a third of the index, if that is more."""

_BY_WORDS, _BY_MEANING, _BY_DATE, _WITH_NEIGHBOURS = 70, 40, 20, 25
_LEAST_COSINE, _LEAST_COSINE_OF_A_WORD = 0.3, 0.45
_BY_FEELING = 2
_MOST_FILTERED = 20_000
_JUST_AFTER = 7 * 86_400


@dataclass(frozen=True)
class QueryContext:
    """A query, and all that bears on its answer."""

    reader: IndexReader
    query: Query
    now: datetime
    scope: SearchFilter
    likeness: "VectorQuery | None" = None
    without: frozenset[str] = field(default_factory=frozenset)
    """Keys that may lend their score to a neighbour, but are never a hit."""
    unprompted: bool = False
    memory_state: MemoryState = field(default_factory=MemoryState)
    feels: bool = False
    """Whether the vectors are those that the emotion head was fitted on."""

    @cached_property
    def linked(self) -> dict[str, int]:
        return self.memory_state.graph.linked_memories(self.query.literal)

    def names(self, key: str) -> bool:
        """Whether it calls by name a person or a project that this memory is about."""
        if self.linked.get(key) != 1:
            return False
        stored = self.memory_state.memories[key].stored
        named = self.memory_state.graph.mentioned_in(self.query.literal)
        return any(
            normalize(it) in named and is_proper_name(it, stored.text, self.query.meant)
            for it in stored.entities
        )

    def idf(self, term: str) -> float:
        count = self.reader.count(term)
        return math.log(1 + (max(self.reader.totals[0], count) - count + 0.5) / (count + 0.5))

    def admits(self, row: Passage) -> bool:
        return row.key not in self.without and self.query.allows(row.text)


def gather_candidates(cue: QueryContext, k: int) -> tuple[list[Passage], list[Passage], set[str]]:
    """The candidates; the passages beside them, which are there for context; and the keys of
    those that a feeling or a link brought in, which get a hearing wherever they rank."""
    query, scores = cue.query, _word_scores(cue)
    found = [list(islice(_best_first(cue, scores, cue.scope), max(_BY_WORDS, 2 * k)))]
    if cue.likeness and query.sequence:
        found.append(_by_meaning(cue, cue.likeness, max(_BY_MEANING, k)))
    for start, end in query.spans[:3]:
        since, until = max(start, cue.scope.since or start), cue.scope.until or math.inf
        then = replace(cue.scope, since=since, until=min(end + _JUST_AFTER, until))
        found.append(list(islice(_best_first(cue, scores, then), _BY_DATE)))
        said_then = cue.reader.latest(replace(then, until=min(end, until)), max(2 * _BY_DATE, k))
        found.append([row for row in said_then if cue.admits(row)] if _wants_a_time(cue) else [])
    if not any(found) and query.topic.strip() and not cue.unprompted:
        part = query.phrases[0] if query.phrases else query.topic.strip()
        found.append(list(filter(cue.admits, cue.reader.containing(part, cue.scope, 2 * k))))
    leaders = [row for rows in found for row in rows[:_WITH_NEIGHBOURS] if row.session]
    beside = cue.reader.neighbours(leaders, 2, replace(cue.scope, role=None))
    seeds = [row for rows in found for row in rows]
    if not query.is_lookup:
        seeds += (it for it in beside if cue.admits(it) and cue.scope.role in (None, it.role))
    invited = [*_by_feeling(cue), *filter(cue.admits, cue.reader.with_keys(cue.linked, cue.scope))]
    return _each_once(seeds + invited), beside, {row.key for row in invited}


def _by_feeling(cue: QueryContext) -> list[Passage]:
    """What was felt strongly needs less likeness to come to mind."""
    if not (cue.likeness and cue.feels and cue.unprompted):
        return []
    felt = [
        it.id for it in cue.memory_state.current() if max(it.emotions.values(), default=0) > 0.6
    ]
    digests = [row.digest for row in cue.reader.with_keys(felt[-200:])]
    cosines = cue.likeness.cosines([*digests, *cue.likeness.most_intense()])
    near = [digest for digest, cosine in cosines.items() if cosine >= _LEAST_COSINE]
    rows = filter(cue.admits, cue.reader.with_digests(near, cue.scope))
    return sorted(rows, key=lambda row: (-cosines[row.digest], row.order))[:_BY_FEELING]


def _wants_a_time(cue: QueryContext) -> bool:
    """Whether all that was said then may be the answer, as to "what did I do on Friday?"."""
    return cue.query.asks or not cue.query.terms


def _word_scores(cue: QueryContext) -> dict[int, float]:
    reader, query = cue.reader, cue.query
    scores: dict[int, float] = defaultdict(float)
    left = max(POSTINGS, reader.totals[0] // 3)
    for term in sorted(query.terms, key=lambda term: (reader.count(term), term)):
        left -= reader.count(term)
        if left < 0 and scores:
            break
        weight = cue.idf(term)
        for id in reader.ids_with_terms(term) if reader.count(term) else ():
            scores[id] += weight
    required = [term for phrase in query.phrases for term in tokenize(phrase) if reader.count(term)]
    if required and not query.asks:
        return {id: scores[id] or 1 for id in reader.ids_with_terms(*required)}
    return scores


def _best_first(
    cue: QueryContext, scores: dict[int, float], scope: SearchFilter
) -> Iterator[Passage]:
    """In growing batches, each cut between two scores, so that ids never decide a tie."""
    ids = sorted(scores, key=scores.__getitem__, reverse=True)
    start, size, filtered, mean = 0, 300, 0, cue.reader.totals[1]
    while start < len(ids) and filtered < _MOST_FILTERED:
        end = min(len(ids), start + size)
        while end < len(ids) and scores[ids[end]] == scores[ids[end - 1]]:
            end += 1
        briefs = [
            it
            for it in cue.reader.passage_infos(ids[start:end], scope)
            if it.key not in cue.without
        ]
        briefs.sort(key=lambda it: (-scores[it.id] / (3 + it.length / mean), -it.epoch, it[3:]))
        for at in range(0, len(briefs), _BY_WORDS):
            wanted = [brief.id for brief in briefs[at : at + _BY_WORDS]]
            rows = {row.id: row for row in cue.reader.rows(wanted)}
            yield from (rows[id] for id in wanted if id in rows and cue.admits(rows[id]))
            filtered += len(wanted)
        start, size = end, size * 4


def _by_meaning(cue: QueryContext, likeness: "VectorQuery", limit: int) -> list[Passage]:
    cosines = likeness.best_cosines(likeness.near())
    least = _LEAST_COSINE_OF_A_WORD if cue.query.is_lookup else _LEAST_COSINE
    digests = sorted(
        (it for it in cosines if cosines[it] >= least), key=lambda it: (-cosines[it], it)
    )
    found: list[Passage] = []
    while digests and len(found) < limit:
        found += filter(cue.admits, cue.reader.with_digests(digests[:limit], cue.scope))
        del digests[:limit]
    return sorted(found, key=lambda row: (-cosines[row.digest], row.order))[:limit]


def _each_once(rows: Iterable[Passage]) -> list[Passage]:
    """A fork repeats a message under the same key. The original's name sorts first."""
    by_key = {(row.key, row.part): row for row in sorted(rows, key=_source, reverse=True)}
    return sorted(by_key.values(), key=lambda row: row.order)


def _source(row: Passage) -> str:
    return row.source
