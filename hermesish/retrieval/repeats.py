"""Finds every time that a thing was said, and counts the occasions."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from math import ceil
from typing import TYPE_CHECKING

from msgspec import Struct

from hermesish.memory.state import OCCURRENCE_GAP_SECONDS, MemoryState
from hermesish.nlp.near_duplicates import (
    CLOSE_COSINE,
    Statement,
    is_near_duplicate,
    is_variant,
    parse_statement,
)
from hermesish.nlp.rarity import Word, matched_rarity, total_rarity
from hermesish.nlp.tokenizer import tokenize
from hermesish.retrieval.parameters import Parameters
from hermesish.retrieval.word_scores import WordScores
from hermesish.schema.events import parse_timestamp
from hermesish.store.reader import IndexReader, Passage, SearchFilter
from hermesish.text import split_sentences

if TYPE_CHECKING:
    from hermesish.retrieval.embeddings.vector_query import StoredVectors

_WORDINGS_COMPARED = 8


class RepeatFinder(Struct, frozen=True):
    reader: IndexReader
    scope: SearchFilter
    memory_state: MemoryState
    vectors: "StoredVectors | None"
    parameters: Parameters

    def repeats_of(self, head: Passage, topic: Sequence[Word] = ()) -> list[Passage]:
        """The passages that say what `head` says, or what its sentence on `topic` says."""
        if head.is_own_note:  # Notes share templates and headings, so only a copy is a repeat.
            return self.reader.with_digests([head.digest], self.scope)
        whole = parse_statement(head.text)
        gist = self._sentence_about(topic, head.text) or whole
        reader, most = self.reader, self.parameters.limits["fold.wordings"]
        scores = WordScores((reader.with_terms(*word.terms), word.rarity) for word in gist.words)
        # Thousands of texts may share the words of a short one. The likeliest are compared first,
        # and the rest only if a tenth of those are repeats.
        for limit in (ceil(most / 4), most):
            rows, has_more = self._likeliest(gist, scores, limit)
            repeats = self._repeats_among(rows, head, whole, gist)
            if not has_more or len(repeats) < limit // 10:
                break
        return repeats

    def _likeliest(
        self, gist: Statement, scores: WordScores, limit: int
    ) -> tuple[list[Passage], bool]:
        """The passages of at most `limit` wordings, and whether there may be more."""
        constants, total = self.parameters.constants, total_rarity(gist.words)
        matched = scores.at_least(constants["fold.min_overlap"] * total, 4 * limit)
        # In a much longer text the words may be scattered, so more of them must be present.
        max_length, min_overlap = (
            2 * len(gist.terms) + 6,
            constants["fold.min_overlap_in_long_text"],
        )
        infos = [
            info
            for info in self.reader.passage_infos(matched, self.scope)
            if info.length <= max_length or matched[info.id] / total >= min_overlap
        ]
        infos.sort(key=lambda info: (-matched[info.id], info.length, -info.epoch, info.digest))
        wordings = list(dict.fromkeys(info.digest for info in infos))
        chosen = set(wordings[:limit])
        rows = self.reader.rows(info.id for info in infos if info.digest in chosen)
        return rows, len(wordings) > limit or len(matched) >= 4 * limit

    def _repeats_among(
        self, rows: list[Passage], head: Passage, whole: Statement, gist: Statement
    ) -> list[Passage]:
        vector_query = self.vectors.query_for(head.digest) if self.vectors else None
        close = set(vector_query.all_above(CLOSE_COSINE) if vector_query else ())
        rows += self.reader.with_digests({head.digest, *close}, self.scope)
        cosines = vector_query.cosines(row.digest for row in rows) if vector_query else {}
        is_repeat = {head.digest: True}
        wordings: list[Statement] = []
        # A vague head matches both a statement and its later correction, which must stay apart.
        for row in sorted(rows, key=lambda row: row.order, reverse=True):
            if row.is_own_note:
                is_repeat.setdefault(row.digest, False)
            if row.digest in is_repeat:
                continue
            may_repeat = row.digest in close or self._may_repeat(whole, row.text)
            match = parse_statement(row.text) if may_repeat else None
            if not (match and is_near_duplicate(whole, match, cosines.get(row.digest))):
                match = self._repeating_sentence(gist, row.text, gist is whole)
            is_repeat[row.digest] = False
            if match and not any(is_variant(match, earlier) for earlier in wordings):
                is_repeat[row.digest] = True
                wordings = [*wordings[-_WORDINGS_COMPARED:], match]
        return list({row.id: row for row in [head, *rows] if is_repeat[row.digest]}.values())

    def mentions(self, rows: Iterable[Passage]) -> Iterator[Passage]:
        """The rows, with each memory expanded to the times it was said, even in deleted chats."""
        for row in rows:
            if row.key not in self.memory_state.memories:
                yield row
                continue
            for number, occurrence in enumerate(self.memory_state.memories[row.key].occurrences):
                time = parse_timestamp(occurrence.time)
                if self.scope.until is None or time.timestamp() <= self.scope.until:
                    yield row._replace(
                        key=occurrence.source or f"{row.key}.{number}",
                        source=f"sessions/{occurrence.session or '-'}.jsonl",
                        epoch=time.timestamp(),
                        iso_time=time.isoformat(),
                    )

    def _sentences(self, text: str) -> list[str]:
        return split_sentences(text)[: self.parameters.limits["fold.sentences"]]

    def _sentence_about(self, topic: Sequence[Word], text: str) -> Statement | None:
        if len(sentences := self._sentences(text)) < 2 or not topic:
            return None
        statements = map(parse_statement, sentences)
        best = max(statements, key=lambda statement: matched_rarity(topic, statement.terms))
        required = self.parameters.constants["fold.min_topic_coverage"] * total_rarity(topic)
        return best if matched_rarity(topic, best.terms) >= required else None

    def _repeating_sentence(
        self, gist: Statement, text: str, compared_whole: bool
    ) -> Statement | None:
        sentences = self._sentences(text)
        if len(gist.words) < 2 or (compared_whole and len(sentences) < 2):
            return None
        likely = (parse_statement(text) for text in sentences if self._may_repeat(gist, text))
        return next((sentence for sentence in likely if is_near_duplicate(gist, sentence)), None)

    def _may_repeat(self, statement: Statement, text: str) -> bool:
        """A quick test that most texts fail, before the full comparison."""
        required = self.parameters.constants["fold.min_overlap"] * total_rarity(statement.words)
        return matched_rarity(statement.words, set(tokenize(text))) >= required


def occasion_times(rows: Iterable[Passage]) -> list[datetime]:
    """Oldest first. Forks, replies that echo a recall and notes of a chat do not count."""
    unique = {row.key: row for row in sorted(rows, key=lambda row: row.source, reverse=True)}
    messages = [row for row in unique.values() if row.session and not row.echo]
    notes = [row for row in unique.values() if row.kind == "note" and not row.is_own_note]
    latest: dict[str, float] = {}
    times = []
    for row in sorted(messages or notes, key=lambda row: row.epoch):
        if row.source not in latest or row.epoch - latest[row.source] > OCCURRENCE_GAP_SECONDS:
            times.append(row.time)
        latest[row.source] = row.epoch
    return times
