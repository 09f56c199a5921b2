"""Search and recall over one index, by words and, where there are embeddings, by meaning."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from hermesish.memory.long_term import LongTermMemory
from hermesish.retrieval.candidates import QueryContext
from hermesish.retrieval.query import parse
from hermesish.retrieval.rank import Ranking
from hermesish.retrieval.recall import recall
from hermesish.retrieval.request import RECALLABLE, RecallOptions, SearchRequest
from hermesish.schema.events import local_now
from hermesish.schema.results import Hit
from hermesish.store.index import Index
from hermesish.store.reader import IndexReader, SearchFilter
from hermesish.text import pluralize, replace_surrogates

if TYPE_CHECKING:
    from hermesish.retrieval.embeddings.index import EmbeddingIndex
    from hermesish.retrieval.recurring import Recurring

T = TypeVar("T")

_MOST_WAITED_FOR = 5000


class Retriever:
    def __init__(self, index: Index, memory: LongTermMemory, warn: Callable[[str], None]) -> None:
        self._index = index
        self._memory = memory
        self._warn = warn

    def search(self, ask: SearchRequest, k: int, scope: SearchFilter) -> list[Hit]:
        def work(cue: QueryContext) -> list[Hit]:
            ranking = Ranking(cue, k, ask.parameters)
            return [ranking.as_hit(scored) for scored in ranking.best[:k]]

        return self.with_query_context(ask, scope, work, unprompted=False)

    def recall(
        self, ask: SearchRequest, scope: SearchFilter, recall_options: RecallOptions
    ) -> list[Hit]:
        return self.with_query_context(
            ask, scope, lambda cue: recall(cue, ask.parameters, recall_options), unprompted=True
        )

    def recurring(
        self,
        embeddings: "EmbeddingIndex | None",
        timeout: float | None,
        limit: int,
        among: Collection[str] | None,
    ) -> "list[Recurring]":
        from hermesish.retrieval.recurring import recurring

        request = SearchRequest("again and again", local_now(), embeddings, timeout)
        return self.with_query_context(
            request, RECALLABLE, lambda cue: recurring(cue, limit, among), unprompted=False
        )

    def with_query_context(
        self,
        ask: SearchRequest,
        scope: SearchFilter,
        work: Callable[[QueryContext], T],
        *,
        unprompted: bool,
    ) -> T:
        speakers = self._index.read(IndexReader.speakers)
        query = parse(replace_surrogates(ask.text), ask.now, speakers, cue=unprompted)
        meaning = ask.embeddings if query.terms else None
        vector = meaning.embed_query(query.meant, ask.timeout) if meaning else None
        if meaning and vector is not None and ask.timeout is None:
            self._catch_up(meaning)

        def answer(reader: IndexReader) -> T:
            memory_state = self._memory.memory_state
            cue = QueryContext(
                reader,
                query,
                ask.now,
                scope,
                None,
                ask.excluded_keys | memory_state.erased_ids,
                unprompted,
                memory_state,
            )
            if meaning and vector is not None:
                cue = replace(
                    cue,
                    likeness=meaning.likeness(reader, vector),
                    feels=meaning.embedder.is_builtin,
                )
            return work(cue)

        return self._index.read(answer, fresh=False)

    def _catch_up(self, meaning: "EmbeddingIndex") -> None:
        if (waiting := meaning.pending_count()) <= _MOST_WAITED_FOR:
            meaning.catch_up()
        else:
            self._warn(
                f"{pluralize(waiting, 'passage')} are found by words alone until they are "
                "embedded. An open chat does that in the background, and `hermesish reindex` does "
                "it now."
            )
