"""The entry point: prepares a query and its embedding, then runs the pipeline on the index."""

from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from hermesish.memory.long_term import LongTermMemory
from hermesish.nlp.count_requests import find_count_request
from hermesish.nlp.project_references import asks_about_past_work, is_about_project, names_project
from hermesish.retrieval import pipeline
from hermesish.retrieval.events import with_occasions
from hermesish.retrieval.likely_occasions import add_likely_occasions
from hermesish.retrieval.parameters import Parameters
from hermesish.retrieval.query import Query
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.recurring import Recurring, find_recurring
from hermesish.retrieval.repeats import RepeatFinder
from hermesish.retrieval.request import RECALLABLE, Recalled, RecallOptions, SearchRequest
from hermesish.retrieval.work_records import prefer_records, with_their_messages, with_their_records
from hermesish.schema.results import Hit
from hermesish.store.index import Index
from hermesish.store.reader import IndexReader, SearchFilter
from hermesish.text import replace_surrogates

if TYPE_CHECKING:
    from hermesish.retrieval.embeddings.index import EmbeddingIndex

T = TypeVar("T")

_MAX_SCANNED_CHARACTERS = 4000


class Retriever:
    def __init__(self, index: Index, memory: LongTermMemory) -> None:
        self._index = index
        self._memory = memory

    def search(self, request: SearchRequest, k: int, scope: SearchFilter) -> list[Hit]:
        hits = self.run(partial(pipeline.search, k=k), request, scope, is_recall=False)
        return with_occasions(hits, self._memory.memory_state, None, is_recall=False)

    def recall(
        self, request: SearchRequest, scope: SearchFilter, options: RecallOptions
    ) -> list[Hit]:
        options = replace(options, recently_recalled=with_their_messages(options.recently_recalled))

        def stages(context: QueryContext) -> list[Hit]:
            return prefer_records(context.reader, pipeline.recall(context, options), context.scope)

        hits = self.run(stages, request, scope, is_recall=True)
        return with_occasions(hits, self._memory.memory_state, scope.until, is_recall=True)

    def recall_with_occasions(
        self, request: SearchRequest, scope: SearchFilter, options: RecallOptions
    ) -> Recalled:
        hits = self.recall(request, scope, options)
        if not (options.fold and (count := find_count_request(request.text))):
            return Recalled(hits)
        stages = partial(add_likely_occasions, hits=hits, options=options, asked=count.is_question)
        return self.run(stages, replace(request, text=count.topic), scope, is_recall=False)

    def recurring(
        self,
        embeddings: "EmbeddingIndex | None",
        parameters: Parameters,
        limit: int,
        among: Collection[str] | None,
        *,
        wait: bool,
    ) -> list[Recurring]:
        self._index.catch_up()
        if embeddings and wait:
            embeddings.catch_up_if_quick()

        def read(reader: IndexReader) -> list[Recurring]:
            vectors = embeddings.stored_vectors(reader) if embeddings else None
            state = self._memory.memory_state
            said = replace(RECALLABLE, kinds=("message", "memory", "note"))
            finder = RepeatFinder(reader, said, state, vectors, parameters)
            return find_recurring(finder, limit, among)

        return self._index.read(read, fresh=False)

    def run(
        self,
        stages: Callable[[QueryContext], T],
        request: SearchRequest,
        scope: SearchFilter,
        *,
        is_recall: bool,
    ) -> T:
        speakers, embeddings = self._index.read(IndexReader.speakers), request.embeddings
        query = Query(replace_surrogates(request.text), request.now, speakers, is_recall)
        matrix = None
        if embeddings and query.terms:
            matrix = embeddings.embed_query(query.embedding_text, request.timeout)
            if matrix is not None and request.timeout is None:
                embeddings.catch_up_if_quick()

        def read(reader: IndexReader) -> T:
            state, vector_query, builtin_query = self._memory.memory_state, None, None
            if embeddings and matrix is not None:
                vector_query = embeddings.stored_vectors(reader).query(matrix)
                builtin_query = vector_query if embeddings.embedder.is_builtin else None
            excluded = with_their_records(request.excluded_keys).union(
                state.erased_ids, state.undone, state.retired
            )
            context = QueryContext(
                reader,
                query,
                request.now,
                _widened(scope, request.text, reader),
                request.parameters,
                state,
                excluded | state.retired_sources if is_recall else excluded,
                vector_query,
                builtin_query,
                allows_note=request.allows_note,
            )
            return stages(context)

        return self._index.read(read, fresh=False)


def _widened(scope: SearchFilter, text: str, reader: IndexReader) -> SearchFilter:
    """A message may name another project, or ask about work that was done anywhere."""
    if not scope.projects:
        return scope
    text = text[:_MAX_SCANNED_CHARACTERS]
    named = (project for project in reader.projects() if names_project(text, project))
    all_work = asks_about_past_work(text) and not is_about_project(text)
    return replace(scope, projects=(*scope.projects, *named), all_work=all_work)
