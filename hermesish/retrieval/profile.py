"""Recall's second search, over the profile: what the user has said that is lasting, and memories.

"Plan a dinner" needs "I can't do dairy". In a search of the whole log, earlier requests for
dinners would always outrank it, so the profile has its own candidates and its own gate.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hermesish.nlp import salience
from hermesish.nlp.chunks import chunks
from hermesish.nlp.rarity import content_words, matched_rarity, total_rarity
from hermesish.nlp.sentence_classifier import bundled_classifiers
from hermesish.nlp.tokenizer import tokenize
from hermesish.retrieval.candidates import Candidates
from hermesish.retrieval.features import CandidateFeatures
from hermesish.retrieval.features.message import message_features
from hermesish.retrieval.future_requests import match_future_requests
from hermesish.retrieval.parameters import Features, weighted_sum
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.rank import ScoredPassage
from hermesish.retrieval.word_scores import WordScores
from hermesish.store.documents import MEMORY_LASTING
from hermesish.store.reader import Passage, ProfileEntry

# For choosing candidates: what one unit of the log-odds of being lasting is worth, as a cosine.
_LASTING_SHARE = 0.06


class Statement(Struct, frozen=True):
    """The sentence of a passage that is most likely to matter."""

    row: Passage
    sentence: str
    features: Features

    @property
    def mode(self) -> str:
        return "meaning" if "affects" in self.features else "words"


def recall_profile(
    context: QueryContext, word_scores: WordScores, recent_recalls: int
) -> list[ScoredPassage]:
    """Those that pass the profile's gate, the best first."""
    gate = context.parameters.profile_gate
    scored: list[tuple[float, Passage, str | None]] = [
        (weighted_sum(found.features, gate[found.mode]), found.row, found.sentence)
        for found in find_statements(context, word_scores, recent_recalls)
    ]
    scored += [(score, row, None) for score, row in match_future_requests(context, word_scores)]
    passed = sorted((one for one in scored if one[0] > 0), key=lambda one: (-one[0], one[1].order))
    features = CandidateFeatures(context, Candidates([row for _, row, _ in passed], [], set()))
    return [
        ScoredPassage(row, round(score, 4), {"profile": round(score, 4)}, features, sentence)
        for score, row, sentence in passed
    ]


def find_statements(
    context: QueryContext, word_scores: WordScores, recent_recalls: int = 0
) -> Iterator[Statement]:
    limits = context.parameters.limits
    entries = context.reader.profile(limits["profile.passages"], context.scope.until)
    entries = [entry for entry in entries if entry.key not in context.excluded_keys]
    scores = word_scores.of([entry.id for entry in entries])

    def by_words(entry: ProfileEntry) -> float:
        return scores[entry.id] * (2 + min(entry.lasting, MEMORY_LASTING))

    matching = (entry for entry in entries if entry.id in scores)
    digests = {one.digest for one in heapq.nlargest(limits["profile.by_words"], matching, by_words)}
    by_meaning = _compare_vectors(context, entries, digests)
    digests |= by_meaning.keys()
    # A sentence that was typed many times needs only one candidate: folding finds the others.
    ids = {entry.digest: entry.id for entry in reversed(entries) if entry.digest in digests}
    shared = message_features(context.query, recent_recalls)
    shared["size"] = math.log(100 + len(entries)) - 6
    for row in filter(context.allows, context.reader.rows(ids.values(), context.scope)):
        statement = _best_statement(context, row, by_meaning.get(row.digest, []))
        feedback = context.memory_state.recall_stats(row.key).strength
        yield replace(statement, features=shared | statement.features | {"feedback": feedback})


def _compare_vectors(
    context: QueryContext, entries: Iterable[ProfileEntry], matched: set[int]
) -> dict[int, list[Features]]:
    """By digest, the features of each sentence of the closest passages and of `matched`."""
    if not (query := context.builtin_query):
        return {}
    from hermesish.retrieval.embeddings.profile_model import bundled_model

    lasting = {entry.digest: min(entry.lasting, MEMORY_LASTING) for entry in entries}
    sentences, spans = query.stored.sentences(lasting)
    if not spans:
        return {}
    columns = bundled_model().compare(query.matrix[0], sentences)
    closeness = _closeness(columns).tolist()
    closest = heapq.nlargest(
        context.parameters.limits["profile.by_embedding"],
        spans,
        lambda digest: max(closeness[spans[digest]]) + _LASTING_SHARE * lasting[digest],
    )
    return {
        digest: [
            {name: round(float(values[index]), 4) for name, values in columns.items()}
            for index in range(spans[digest].start, spans[digest].stop)
        ]
        for digest in {*closest, *(matched & spans.keys())}
    }


def _closeness(features: Mapping[str, Any]) -> Any:
    """Of one sentence, or of an array of them."""
    lasting = _LASTING_SHARE * features["lasting_by_meaning"]
    return features["same_subject"] + features["affects"] + lasting


def _best_statement(context: QueryContext, row: Passage, by_meaning: list[Features]) -> Statement:
    def likelihood(statement: Statement) -> float:
        features = statement.features
        match = _closeness(features) if by_meaning else features["mass"] / 4
        return float(match + _LASTING_SHARE * features["lasting"])

    statements = []
    for index, sentence in enumerate(chunks(row.text)):
        features = _word_features(context, sentence) | (by_meaning[index] if by_meaning else {})
        if row.kind == "memory":  # The classifiers know the user's wording, not the extractor's.
            features |= {name: MEMORY_LASTING for name in features if name.startswith("lasting")}
        statements.append(Statement(row, sentence, features))
    return max(statements, key=likelihood)


def _word_features(context: QueryContext, sentence: str) -> Features:
    query, terms, own_words = context.query, set(tokenize(sentence)), content_words(sentence)
    matched = matched_rarity(query.words, terms)
    return {
        "lasting": min(bundled_classifiers().lasting.log_odds(sentence), MEMORY_LASTING),
        "mass": math.log1p(matched),
        "their_weight": math.log1p(total_rarity(own_words)),
        "is_question": salience.is_question(sentence),
    }
