"""Finds the memories for which the extractor foresaw a request like this one."""

import heapq
from collections.abc import Iterator

from hermesish.nlp.rarity import content_words, matched_rarity, total_rarity
from hermesish.nlp.tokenizer import tokenize
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.word_scores import WordScores
from hermesish.store.documents import memory_of_request
from hermesish.store.reader import Passage, ProfileEntry

# Turns a margin over a threshold into a score that can be compared with the profile gate's.
_SCORE_PER_MARGIN = 10


def match_future_requests(
    context: QueryContext, word_scores: WordScores
) -> list[tuple[float, Passage]]:
    """Each such memory, with a score above 0."""
    limit = context.parameters.limits["profile.future_requests"]
    entries = context.reader.future_requests(limit, context.scope.until)
    margins = [*_by_words(context, entries, word_scores), *_by_embedding(context, entries)]
    scores = {
        memory_of_request(key): _SCORE_PER_MARGIN * margin
        for margin, key in sorted(margins)
        if margin > 0
    }
    rows = filter(context.allows, context.reader.with_keys(scores, context.scope))
    return [(scores[row.key], row) for row in rows]


def _by_words(
    context: QueryContext, entries: list[ProfileEntry], word_scores: WordScores
) -> Iterator[tuple[float, str]]:
    query, parameters = context.query, context.parameters
    scores = word_scores.of([entry.id for entry in entries])
    ids = (entry.id for entry in entries if entry.id in scores)
    best = heapq.nlargest(parameters.limits["profile.by_words"], ids, scores.__getitem__)
    for row in context.reader.future_request_rows(best):
        words = content_words(row.text)
        shared = matched_rarity(words, query.terms)
        shared += matched_rarity(query.words, set(tokenize(row.text)))
        overlap = shared / (total_rarity(words) + total_rarity(query.words) or 1)
        yield overlap - parameters.constants["profile.future_request.min_overlap"], row.key


def _by_embedding(
    context: QueryContext, entries: list[ProfileEntry]
) -> Iterator[tuple[float, str]]:
    if not (query := context.vector_query):
        return
    from hermesish.retrieval.embeddings.profile_model import bundled_model

    sentences, spans = query.stored.sentences(entry.digest for entry in entries)
    if not spans:
        return
    if context.builtin_query:
        cosines = bundled_model().request_cosines(query.matrix[0], sentences).tolist()
    else:
        cosines = (sentences @ query.matrix[0]).tolist()
    threshold = context.parameters.constants["profile.future_request.min_cosine"]
    for entry in entries:
        if entry.digest in spans:
            yield round(max(cosines[spans[entry.digest]]) - threshold, 4), entry.key
