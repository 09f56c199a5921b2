"""What every stage is given: the parsed query, and the workspace that it is asked of."""

import math
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from hermesish.memory.state import MemoryState
from hermesish.retrieval.parameters import Parameters, Weights
from hermesish.retrieval.query import Query
from hermesish.store.reader import IndexReader, Passage, SearchFilter

if TYPE_CHECKING:
    from hermesish.retrieval.embeddings.vector_query import VectorQuery


class QueryContext(Struct, frozen=True, dict=True):
    reader: IndexReader
    query: Query
    now: datetime
    scope: SearchFilter
    parameters: Parameters
    memory_state: MemoryState
    excluded_keys: frozenset[str]
    vector_query: "VectorQuery | None"
    builtin_query: "VectorQuery | None"
    """The same, if it comes from the built-in model, which the classifiers were fitted on."""
    allows_note: Callable[[str], bool] = lambda _: False

    @cached_property
    def linked(self) -> dict[str, int]:
        """Memories by their number of hops from an entity in the query."""
        return self.memory_state.graph.linked_memories(self.query.normalized)

    @cached_property
    def superseded_keys(self) -> set[str]:
        memories, until = self.memory_state.memories, self.scope.until
        return {key for key, memory in memories.items() if memory.current(until) is not memory}

    @property
    def rank_weights(self) -> Weights:
        return self.parameters.rank["meaning" if self.vector_query else "words"]

    @property
    def workspace_size(self) -> float:
        """On a log scale: 0 up to a small workspace, 1 at a large one, and more beyond."""
        small = self.parameters.limits["gate.small_workspace"]
        large = max(self.parameters.limits["gate.large_workspace"], 2 * small)
        return math.log(max(1, self.reader.totals[0] / small), large / small)

    def idf(self, term: str) -> float:
        count = self.reader.count(term)
        return math.log(1 + (max(self.reader.totals[0], count) - count + 0.5) / (count + 0.5))

    def allows(self, row: Passage) -> bool:
        if row.is_own_note and not self.allows_note(row.source):
            return False
        return row.key not in self.excluded_keys and self.query.allows(row.text)
