"""For "how many times…?" and "again": the messages that may tell of that thing, in any words.

Resemblance cannot tell an occurrence from a plan or a look-alike, so these are never counted.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from hermesish.memory.state import OCCURRENCE_GAP_SECONDS
from hermesish.nlp import salience
from hermesish.nlp.rarity import Word, content_words, matched_rarity, total_rarity
from hermesish.nlp.tokenizer import normalize_line, tokenize
from hermesish.retrieval.candidates import Candidates, best_first, word_scores
from hermesish.retrieval.events import with_occasions
from hermesish.retrieval.features import CandidateFeatures
from hermesish.retrieval.fold import fold_repeats, repeat_finder
from hermesish.retrieval.query import is_request
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.rank import ScoredPassage
from hermesish.retrieval.request import Recalled, RecallOptions, listed_key
from hermesish.schema.events import parse_timestamp
from hermesish.schema.results import Hit
from hermesish.store.reader import Passage, SearchFilter
from hermesish.text import split_sentences

_CANDIDATES = 40
_MAX_LISTED, _MAX_LISTED_UNASKED = 20, 8
# A score is the cosine, plus this times the share of the query's words.
_WORDS_WEIGHT = 0.4
_REPLY_FACTOR, _ONLY_ASKS_FACTOR = 0.85, 0.7
# The best matches show in what other terms the user tells of the thing.
_SEEDS, _SEED_SHARE = 3, 0.5
_SEED_WORDS_WEIGHT, _SEED_WORD_RARITY, _FULL_SEED_RARITY, _MAX_SEED_WORD_COUNT = 0.1, 7, 18, 30
# What the best message must score for there to be a list, and what any other must.
_MIN_SCORES = {"meaning": (0.55, 0.32), "words": (0.06, 0.03)}
_MIN_SCORES_UNASKED = {"meaning": (0.65, 0.47), "words": (0.18, 0.1)}

Exchanges = dict[Passage, Passage | None]
"""Messages of the user's, each with its reply, which often names the thing more plainly."""


def add_likely_occasions(
    context: QueryContext, hits: list[Hit], options: RecallOptions, asked: bool
) -> Recalled:
    """The query is the thing that happened. What the hits already count is not listed."""
    state, rows = context.memory_state, _likely_rows(context, asked)
    features = CandidateFeatures(context, Candidates([], [], set()))
    scored = [
        ScoredPassage(row, score, {"likely_occasion": score}, features) for row, score in rows
    ]
    likely = [one.to_hit() for one in scored]
    if event := state.event_told_in(likely[0].id) if likely else None:
        is_new = asked or options.recently_recalled.isdisjoint((event.id, likely[0].id))
        if is_new and all(hit.event != event.stored.text for hit in hits):
            best = with_occasions(likely[:1], state, context.scope.until, is_recall=True)
            hits = [*best, *hits][: options.max_hits]
        # The extractor has judged the messages up to its last telling, and its count stands.
        judged = max(parse_timestamp(said.time) for said in event.occurrences)
        likely = [hit for hit in likely if hit.time > judged]
    known = _counted_keys(context, hits)
    if asked and scored and not event and scored[0].row.key not in known:
        # The gate may have let nothing through, but repeats in like words still get their count.
        folded = fold_repeats(context, lambda keys: [] if keys else scored[:1], RecallOptions(1))
        hits = [*(hit for hit in folded if hit.times > 1), *hits][: options.max_hits]
        known = _counted_keys(context, hits)
    if not asked:
        seen = options.recently_recalled
        known |= _repeat_keys(context, seen)
        known |= {hit.id for hit in likely if hit.id in seen or listed_key(hit.id) in seen}
    listed = [hit for hit in likely if hit.id not in known]
    return Recalled(hits, listed[: _MAX_LISTED if asked else _MAX_LISTED_UNASKED], asked)


def _counted_keys(context: QueryContext, hits: Sequence[Hit]) -> set[str]:
    folded = [hit.id for hit in hits if hit.times > 1 or hit.kind == "memory"]
    return {hit.id for hit in hits} | _repeat_keys(context, folded)


def _repeat_keys(context: QueryContext, heads: Iterable[str]) -> set[str]:
    finder, keys = repeat_finder(context), set()
    for row in context.reader.with_keys(heads):
        repeats = finder.repeats_of(row, context.query.words)
        keys |= {mention.key for mention in finder.mentions(repeats)}
    return keys


def _likely_rows(context: QueryContext, asked: bool) -> list[tuple[Passage, float]]:
    """The likeliest first, and one for each occasion."""
    scope = replace(context.scope, kinds=("message",))
    if asked and len(spans := context.query.date_spans) == 1:
        start, end = spans[0]
        scope = replace(scope, since=start, until=min(end, scope.until or end))
    exchanges = _exchanges(context, scope, _matches(context, scope))
    first = _scores(context, exchanges, [])
    seeds = {row: exchanges[row] for row in _ranked(first)[:_SEEDS] if first[row] > 0}
    words = _seed_words(context, seeds)
    ids = {id for word in words for id in context.reader.ids_with_terms(*word.terms)}
    exchanges |= _exchanges(context, scope, context.reader.rows(ids, scope))
    scores = _scores(context, exchanges, list(seeds), words)
    mode = "meaning" if context.vector_query else "words"
    min_best, min_score = (_MIN_SCORES if asked else _MIN_SCORES_UNASKED)[mode]
    if max(scores.values(), default=0) < min_best:
        return []
    chosen: list[Passage] = []
    for row in _ranked(scores):
        if scores[row] >= min_score and not any(_is_same_occasion(row, other) for other in chosen):
            chosen.append(row)
    return [(row, scores[row]) for row in chosen[: 2 * _CANDIDATES]]


def _ranked(scores: Mapping[Passage, float]) -> list[Passage]:
    return sorted(scores, key=lambda row: (-scores[row], row.order))


def _is_same_occasion(one: Passage, other: Passage) -> bool:
    is_close = abs(one.epoch - other.epoch) <= OCCURRENCE_GAP_SECONDS
    return one.key == other.key or (one.source == other.source and is_close)


def _matches(context: QueryContext, scope: SearchFilter) -> list[Passage]:
    """Each speaker's best, because in a long history replies would crowd out the user."""
    scores, query = word_scores(context), context.vector_query
    cosines = query.best_cosines(query.nearest()) if query else {}
    near = context.reader.with_digests(cosines, scope)
    near.sort(key=lambda row: (-cosines[row.digest], row.order))
    rows: list[Passage] = []
    for role, limit in (("user", _CANDIDATES), ("assistant", _CANDIDATES // 2)):
        rows += islice(best_first(context, scores, replace(scope, role=role)), limit)
        rows += islice((row for row in near if row.role == role), limit)
    return rows


def _exchanges(context: QueryContext, scope: SearchFilter, rows: Iterable[Passage]) -> Exchanges:
    reader, users = context.reader, replace(scope, role="user", projects=())
    messages = (
        row if row.role == "user" else reader.nearest_message(row, users, after=False)
        for row in rows
    )
    ids = {row.id for row in messages if row and row.key not in context.excluded_keys}
    found = reader.rows(ids, scope)
    replies = reader.neighbours(found, 1, replace(scope, role="assistant"))
    by_place = {(row.source, row.place - 1): row for row in replies if not row.echo}
    return {row: by_place.get((row.source, row.place)) for row in found}


def _seed_words(context: QueryContext, seeds: Exchanges) -> list[Word]:
    texts = (row.text[:300] for row in seeds)
    return [
        word
        for word in dict.fromkeys(word for text in texts for word in content_words(text))
        if word.rarity >= _SEED_WORD_RARITY
        and word not in context.query.words
        and 1 < min(map(context.reader.count, word.terms)) <= _MAX_SEED_WORD_COUNT
    ]


def _scores(
    context: QueryContext,
    exchanges: Exchanges,
    seeds: Sequence[Passage],
    seed_words: Sequence[Word] = (),
) -> dict[Passage, float]:
    rows, query = [*exchanges, *filter(None, exchanges.values())], context.vector_query
    query = query and query.moved_toward((row.digest for row in seeds), _SEED_SHARE)
    cosines = query.best_cosines(row.digest for row in rows) if query else {}
    words = [
        word._replace(rarity=word.rarity * min(map(context.idf, word.terms)))
        for word in context.query.words
    ]

    def match(row: Passage) -> float:
        terms = set(tokenize(row.text))
        share = matched_rarity(words, terms) / (total_rarity(words) or 1)
        seed_share = min(1, matched_rarity(seed_words, terms) / _FULL_SEED_RARITY)
        return cosines.get(row.digest, 0) + _WORDS_WEIGHT * share + _SEED_WORDS_WEIGHT * seed_share

    def score(row: Passage, reply: Passage | None) -> float:
        best = max(match(row), _REPLY_FACTOR * match(reply) if reply else 0)
        return round(best * (_ONLY_ASKS_FACTOR if _only_asks(row.text) else 1), 4)

    return {row: score(row, reply) for row, reply in exchanges.items()}


def _only_asks(text: str) -> bool:
    sentences = split_sentences(text)
    return all(salience.is_question(one) or is_request(normalize_line(one)) for one in sentences)
