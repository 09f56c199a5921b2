"""How well each candidate matches the query. `Hit.why` groups features by the part before "."."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import filterfalse, pairwise
from operator import attrgetter

from msgspec import Struct

from hermesish.nlp import salience
from hermesish.nlp.rarity import Word, content_words, matched_rarity, total_rarity
from hermesish.nlp.tokenizer import is_stop_word, normalize_line, tokenize
from hermesish.retrieval.candidates import Candidates
from hermesish.retrieval.parameters import Features
from hermesish.retrieval.query import SURE_REQUEST_ODDS, is_request
from hermesish.retrieval.query_context import QueryContext
from hermesish.store.reader import Passage
from hermesish.text import split_sentences


class _TextAnalysis:
    """What can be computed from a text without the query."""

    def __init__(self, text: str) -> None:
        terms = tokenize(text)
        self.term_counts = Counter(terms)
        self.content_terms = list(filterfalse(is_stop_word, terms))
        self.normalized = normalize_line(text)
        self.is_question = salience.is_question(text.rstrip())
        self.is_personal = bool(salience.PERSONAL.search(text))
        self.has_date = bool(salience.WHEN.search(text))
        self.has_name = bool(salience.NAME.search(text))

    @property
    def is_request(self) -> bool:
        return is_request(self.normalized)

    @property
    def is_only_an_order(self) -> bool:
        """A single sentence that tells nothing of the user, such as "Write a poem about rain"."""
        is_single = len(split_sentences(self.normalized)) == 1
        is_order = is_request(self.normalized, SURE_REQUEST_ODDS) and not self.is_question
        return is_single and is_order and not self.is_personal


_analyze = lru_cache(maxsize=4096)(_TextAnalysis)


class _Match(Struct, frozen=True):
    row: Passage
    text: _TextAnalysis
    bm25: float
    terms: frozenset[str]
    """The query's terms that the passage contains."""
    is_message: bool
    cosine: float | None
    """Of its closest sentence."""


_place, _bm25, _terms = map(attrgetter, ("row.place", "bm25", "terms"))


class RelevanceFeatures:
    def __init__(self, context: QueryContext, candidates: Candidates) -> None:
        self._context, self._query = context, context.query
        self._limits, self._constants = context.parameters.limits, context.parameters.constants
        query, vectors = context.query, context.vector_query
        self._idf = {term: context.idf(term) for term in query.terms}
        self._total_idf = sum(self._idf.values()) or 1
        exact = (*query.phrases, "" if query.is_question else query.normalized)
        self._exact_texts = list(filter(None, exact))
        self._bigrams = set(pairwise(query.term_sequence))
        rows = {row.id: row for row in [*candidates.neighbours, *candidates.rows]}.values()
        digests = [row.digest for row in rows]
        cosines = vectors.best_cosines(digests) if vectors else {}
        self._whole_cosines = vectors.cosines(digests) if vectors else {}
        self._matches = {row.id: self._match(row, cosines.get(row.digest)) for row in rows}
        self._by_place = {
            (row.source, row.place): self._matches[row.id] for row in rows if not row.part
        }
        matches = [self._matches[row.id] for row in candidates.rows]
        self._max_bm25 = max(map(_bm25, matches), default=0) or 1
        self._found_terms = _all_terms(matches)
        self._by_source: dict[str, list[_Match]] = defaultdict(list)
        for match in sorted(matches, key=_place):
            self._by_source[match.row.source].append(match)
        self._idf_coverage = cache(self._compute_idf_coverage)
        self._rarity_coverage = cache(self._compute_rarity_coverage)

    def for_rank(self, row: Passage) -> Features:
        match, query = self._matches[row.id], self._query
        text, spans, speakers = match.text, query.date_spans, query.speakers
        bigrams = self._bigrams.intersection(pairwise(text.content_terms))
        searched = text.normalized if (match.terms or not query.terms) else ""
        is_speaker = row.name == speakers[0] if speakers else row.role == query.role is not None
        soon = self._limits["features.soon_after_seconds"]
        return {
            "words.bm25": match.bm25 / self._max_bm25,
            "words.coverage": self._idf_coverage(match.terms),
            "words.rare": self._rarity_coverage(match.terms),
            "words.pairs": len(bigrams) / max(2, len(self._bigrams)),
            "as_typed": any(map(searched.__contains__, self._exact_texts)),
            **self._context_features(match),
            # A note or a memory has no speaker, and is not penalised for that.
            "speaker.named": is_speaker or (not match.is_message and bool(speakers or query.role)),
            "speaker.also_named": row.name in speakers[1:],
            "date.within": any(start <= row.epoch < end for start, end in spans) if spans else 0,
            "date.soon_after": any(0 <= row.epoch - end < soon for _, end in spans) if spans else 0,
            "date.when": text.has_date and query.asks_when,
            "detail.length": math.log1p(min(row.length, 80)) - 3,
            "detail.question": text.is_question,
            "detail.personal": text.is_personal,
            "detail.dated": text.has_date,
            "detail.names": text.has_name,
            "detail.opening": match.is_message and row.place <= 2,
            "source.pasted": row.role == "tool" or row.kind == "attachment",
            "source.echo": row.echo,
            **(self._embedding_features(match) if self._context.vector_query else {}),
        }

    def for_gate(self, row: Passage) -> Features:
        """Not scaled by the best candidate. Only `stretch` and `known` depend on the others."""
        match, query, size = self._matches[row.id], self._query, self._context.reader.totals[0]
        before, terms = self._exchange(match, -1)[0], match.text.term_counts.keys()
        exchange_terms = terms | before.text.term_counts.keys() if before else terms
        query_rarity, matched = total_rarity(query.words) or 1, matched_rarity(query.words, terms)
        own_words, new_size = content_words(row.text), self._limits["gate.new_workspace"]
        shared_words = (word for word in query.words if word.share_in(terms) == 1)
        telling = max(map(self._distinctiveness, shared_words), default=0)
        exchange_idf = math.fsum(self._idf[term] for term in self._idf.keys() & exchange_terms)
        # A reply is as much a part of an earlier request as the request is.
        prompt = (before if before and row.role != "user" else match).text
        was_asked = match.is_message and (prompt.is_question or prompt.is_request)
        fitted_size = self._limits["gate.largest_fitted"]
        is_users = row.role == "user" or not match.is_message
        is_personal = match.text.is_personal or row.kind == "memory"
        is_new_request = (query.is_question or query.is_request) and not query.refers_to_past
        is_general = is_new_request and not query.is_personal
        features = {
            "mass": math.log1p(matched),
            "share": matched / query_rarity,
            "rarest": max((matched_rarity([word], terms) for word in query.words), default=0) / 10,
            "exchange": matched_rarity(query.words, exchange_terms) / query_rarity,
            "stretch": self._rarity_coverage(_all_terms(self._window(match))),
            "their_share": matched_rarity(own_words, self._idf) / (total_rarity(own_words) or 1),
            "known": self._rarity_coverage(self._found_terms),
            # Above 0 when less than one passage would have all of these words by chance.
            "surprise": max(-8, min(15, exchange_idf - math.log(max(size, 10)))) / 10,
            "telling": telling,
            "statement": is_users and not was_asked,
            "telling_in_statement": telling * (is_users and not was_asked and not is_general),
            "from_user": is_users,
            "personal": is_personal,
            "earlier_question": match.is_message and prompt.is_question,
            "earlier_request": match.is_message and prompt.is_request,
            "similar_request": is_new_request and was_asked,
            "both_only_orders": is_general and not query.is_question and prompt.is_only_an_order,
            "new_workspace": min(1, max(0, math.log(new_size / max(1, size), 6))),
            "size": math.log(min(max(size, 10), fitted_size)) - 6,
            "excess_size": math.log(max(1, size / fitted_size)),
        }
        if match.cosine is not None:
            features["cosine"] = match.cosine
            features["whole_cosine"] = self._whole_cosines[row.digest]
            features["personal_cosine"] = is_personal * self._whole_cosines[row.digest]
            features["exchange_cosine"] = max(match.cosine, self._cosine(before) if before else 0)
        return features

    def has_low_content(self, row: Passage) -> bool:
        """True of a remark such as "I see", which only matches through its neighbours."""
        match, constants = self._matches[row.id], self._constants
        before = self._exchange(match, -1)[0]
        is_similar = (match.cosine or 0) >= constants["gate.low_content.min_cosine"]
        is_related = is_similar or (before and before.text.is_question)
        name = "gate.low_content.rarity_if_related" if is_related else "gate.low_content.rarity"
        return not match.terms and total_rarity(content_words(row.text)) < constants[name]

    def _match(self, row: Passage, cosine: float | None) -> _Match:
        text = _analyze(row.text)
        counts = text.term_counts
        terms = [term for term in self._idf if term in counts]
        k1, b = self._constants["features.bm25_k1"], self._constants["features.bm25_b"]
        norm = k1 * (1 - b + b * row.length / self._context.reader.totals[1])
        bm25 = sum(self._idf[term] * counts[term] / (counts[term] + norm) for term in terms)
        return _Match(row, text, bm25, frozenset(terms), row.session is not None, cosine)

    def _compute_idf_coverage(self, terms: frozenset[str]) -> float:
        return math.fsum(map(self._idf.__getitem__, terms)) / self._total_idf

    def _compute_rarity_coverage(self, terms: frozenset[str]) -> float:
        words = self._query.words
        return matched_rarity(words, terms) / total_rarity(words) if words and terms else 0

    def _distinctiveness(self, word: Word) -> float:
        """Near 1 for a word that is rare in the language, and not common in this workspace."""
        reader = self._context.reader
        share = min(map(reader.count, word.terms)) / (100 + reader.totals[0])
        return max(0, word.rarity - 6) / 3.5 / (1 + 30 * share)

    def _window(self, match: _Match) -> list[_Match]:
        """The candidates in the same part of a session. A long session has many subjects."""
        place, radius = match.row.place, self._limits["features.stretch_messages"]
        others = self._by_source[match.row.source] if match.is_message else [match]
        start = bisect_left(others, place - radius, key=_place)
        return others[start : bisect_right(others, place + radius, start, key=_place)]

    def _exchange(self, match: _Match, step: int) -> tuple[_Match | None, _Match | None]:
        """In a dialogue, the other speaker's adjacent message, and this speaker's beyond that."""
        row = match.row
        other = self._by_place.get((row.source, row.place + step)) if match.is_message else None
        if other is None or other.row.role == row.role:
            return None, None
        own = self._by_place.get((row.source, row.place + 2 * step))
        return other, own if own and own.row.role == row.role else None

    def _context_features(self, match: _Match) -> Features:
        (before, earlier), (after, later) = self._exchange(match, -1), self._exchange(match, 1)

        def bm25(other: _Match | None) -> float:
            return other.bm25 / self._max_bm25 if other else 0

        window = self._window(match)
        nearby_terms = _all_terms(filter(None, (match, before, after, earlier, later)))
        exchange_terms = match.terms | before.terms if before else match.terms
        return {
            "context.before": bm25(before),
            "context.answers": bm25(before) if before and before.text.is_question else 0,
            "context.after": bm25(after),
            "context.earlier": bm25(earlier),
            "context.later": bm25(later),
            "context.exchange": self._idf_coverage(exchange_terms - match.terms),
            "context.near": self._idf_coverage(nearby_terms - exchange_terms),
            "context.stretch": max(map(_bm25, window)) / self._max_bm25,
            "context.stretch_coverage": self._idf_coverage(_all_terms(window)),
        }

    def _cosine(self, match: _Match) -> float:
        """Estimated from the shared words, for a text that is not embedded yet."""
        cosine = match.cosine
        return 0.2 + 0.5 * self._rarity_coverage(match.terms) if cosine is None else cosine

    def _embedding_features(self, match: _Match) -> Features:
        before, after = self._exchange(match, -1)[0], self._exchange(match, 1)[0]
        cosine, baseline = self._cosine(match), self._constants["features.neighbour_min_cosine"]
        gain_before = max(0, self._cosine(before) - baseline) if before else 0
        return {
            "meaning.sentence": cosine,
            "meaning.whole": self._whole_cosines.get(match.row.digest, cosine),
            "context.meaning_before": gain_before,
            "context.meaning_answers": gain_before if before and before.text.is_question else 0,
            "context.meaning_after": max(0, self._cosine(after) - baseline) if after else 0,
            "context.meaning_stretch": max(map(self._cosine, self._window(match))),
        }


def _all_terms(matches: Iterable[_Match]) -> frozenset[str]:
    return frozenset[str]().union(*map(_terms, matches))
