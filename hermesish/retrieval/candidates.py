"""Stage 2: the passages worth scoring, found by word, embedding, date, emotion or entity link."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import astuple, replace

from hermesish.nlp.tokenizer import tokenize
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.word_scores import WordScores
from hermesish.store import bitsets
from hermesish.store.reader import Passage, SearchFilter


class Candidates(NamedTuple):
    rows: list[Passage]
    neighbours: list[Passage]
    """The messages around the best rows, for the context features."""
    associated_keys: set[str]
    """Found by emotion or entity link. They reach the gate however low they rank."""


def gather_candidates(context: QueryContext, scores: WordScores, k: int) -> Candidates:
    reader, query, scope = context.reader, context.query, context.scope
    limits = context.parameters.limits
    by_words = best_first(context, scores, scope)
    pools = [
        list(islice(by_words, max(limits["candidates.by_words"], 2 * k))),
        _by_embedding(context, max(limits["candidates.by_embedding"], k)),
        *_by_date(context, scores, k),
    ]
    if not any(pools) and query.topic.strip() and not query.is_chat_message:
        substring = query.phrases[0] if query.phrases else query.topic.strip()
        pools.append(list(filter(context.allows, reader.containing(substring, scope, 2 * k))))
    depth = limits["candidates.with_neighbours"]
    best_messages = [row for pool in pools for row in pool[:depth] if row.session]
    neighbours = reader.neighbours(best_messages, 2, replace(scope, role=None))
    rows = [row for pool in pools for row in pool]
    if not query.is_lookup:
        rows += (
            row for row in neighbours if context.allows(row) and scope.role in (None, row.role)
        )
    linked = filter(context.allows, reader.with_keys(context.linked, scope))
    associated = [*_by_emotion(context), *linked]
    # A fork repeats a message under the same key. The original's name sorts first, so it wins.
    forks_first = sorted(rows + associated, key=lambda row: row.source, reverse=True)
    unique = {(row.key, row.part): row for row in forks_first}
    rows = sorted(unique.values(), key=lambda row: row.order)
    return Candidates(rows, neighbours, {row.key for row in associated})


def word_scores(context: QueryContext) -> WordScores:
    """Each passage's summed IDF. A search's quoted phrases leave only those with their terms."""
    reader, query = context.reader, context.query
    terms = sorted(query.terms, key=lambda term: (reader.count(term), term))
    words = [(reader.with_terms(term), context.idf(term)) for term in terms]
    required = [term for phrase in query.phrases for term in tokenize(phrase) if reader.count(term)]
    if required and not query.is_question:
        allowed = reader.with_terms(*required)
        words = [(bits & allowed, idf) for bits, idf in words]
        words.append((allowed & ~WordScores(words).matching, 1))
    return WordScores(words)


def best_first(context: QueryContext, words: WordScores, scope: SearchFilter) -> Iterator[Passage]:
    """Reads growing batches, each cut between two scores, so that ids never decide a tie."""
    reader, limits, mean = context.reader, context.parameters.limits, context.reader.totals[1]
    remaining, page_size = words.matching, limits["candidates.by_words"]
    batch_size, scanned = 300, 0
    while remaining and scanned < limits["candidates.scanned"]:
        scores = words.best(batch_size, remaining)
        infos = reader.passage_infos(scores, scope)
        batch = sorted(
            (-scores[id] / (3 + length / mean), -epoch, key, part, source, id)
            for id, length, epoch, key, part, source, _ in map(astuple, infos)
            if key not in context.excluded_keys
        )
        for offset in range(0, len(batch), page_size):
            page = [id for *_, id in batch[offset : offset + page_size]]
            rows = {row.id: row for row in reader.rows(page)}
            yield from (rows[id] for id in page if id in rows and context.allows(rows[id]))
        batch_size, scanned = batch_size * 4, scanned + len(batch)
        remaining ^= bitsets.from_ids(scores)
        is_narrow = len(infos) < len(scores) / 10
        if is_narrow and remaining.bit_count() > limits["candidates.scanned"]:
            remaining &= reader.in_scope(scope)


def _by_embedding(context: QueryContext, limit: int) -> list[Passage]:
    if not (context.vector_query and context.query.term_sequence):
        return []
    cosines = context.vector_query.best_cosines(context.vector_query.nearest())
    name = "candidates.min_lookup_cosine" if context.query.is_lookup else "candidates.min_cosine"
    return _closest(context, cosines, context.parameters.constants[name], limit)


def _by_date(context: QueryContext, scores: WordScores, k: int) -> Iterator[list[Passage]]:
    query, scope, limits = context.query, context.scope, context.parameters.limits
    limit, until = limits["candidates.by_date"], scope.until or math.inf
    for start, end in query.date_spans[: limits["candidates.date_spans"]]:
        period = replace(scope, since=max(start, scope.since or start), until=min(end, until))
        extended = replace(period, until=min(end + limits["features.soon_after_seconds"], until))
        yield list(islice(best_first(context, scores, extended), limit))
        if query.is_question or not query.terms:  # Any message may answer "what did I do then?"
            yield list(filter(context.allows, context.reader.latest(period, max(2 * limit, k))))


def _by_emotion(context: QueryContext) -> list[Passage]:
    """Strongly emotional passages, which need not be among the nearest to be recalled."""
    query, parameters = context.builtin_query, context.parameters
    if not (query and context.query.is_chat_message):
        return []
    min_intensity = parameters.constants["candidates.min_emotion"]
    ids = [
        memory.id
        for memory in context.memory_state.current()
        if max(memory.emotions.values(), default=0) > min_intensity
    ]
    rows = context.reader.with_keys(ids[-parameters.limits["candidates.emotional_memories"] :])
    cosines = query.cosines([*(row.digest for row in rows), *query.stored.most_intense()])
    limit = parameters.limits["candidates.by_emotion"]
    return _closest(context, cosines, parameters.constants["candidates.min_cosine"], limit)


def _closest(
    context: QueryContext, cosines: dict[int, float], min_cosine: float, limit: int
) -> list[Passage]:
    digests = [digest for digest, cosine in cosines.items() if cosine >= min_cosine]
    digests.sort(key=lambda digest: (-cosines[digest], digest))
    rows: list[Passage] = []
    while digests and len(rows) < limit:
        rows += filter(context.allows, context.reader.with_digests(digests[:limit], context.scope))
        del digests[:limit]
    return sorted(rows, key=lambda row: (-cosines[row.digest], row.order))[:limit]
