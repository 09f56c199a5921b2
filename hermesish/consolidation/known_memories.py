"""Chooses the stored memories that the extractor is shown, so that it can update or count them."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hermesish.consolidation.extraction_request import format_known
from hermesish.llm import tokens
from hermesish.memory.state import MemoryEntry, is_summary
from hermesish.schema.events import Message
from hermesish.store.reader import SearchFilter
from hermesish.text import is_japanese
from hermesish.workspace import Workspace

_HITS_PER_MESSAGE = 8


def known_memories(
    workspace: Workspace,
    session: str,
    messages: Sequence[Message],
    max_tokens: int,
    project: str | None = None,
) -> list[MemoryEntry]:
    """The session's summary and every current memory, or those likeliest to matter that fit.

    In the order they were stored, so that a server can reuse its cache of the last request.
    """
    summary = f"/summaries/{session}"
    current = [
        memory
        for memory in workspace.long_term.memory_state.current()
        if memory.stored.namespace == summary
        or (memory.stored.project in (None, project) and not is_summary(memory.stored.namespace))
    ]
    if len(list(_fitting(current, max_tokens))) == len(current):
        return current
    said = [message.text for message in messages if message.role == "user"]
    ranks, languages = _search_ranks(workspace, current, said), set(map(is_japanese, said))

    def priority(memory: MemoryEntry) -> tuple[object, ...]:
        # A search by words finds neither an event told in new words nor another language.
        return (
            memory.stored.namespace != summary,
            ranks.get(memory.id, _HITS_PER_MESSAGE),
            memory.occasions is None,
            {is_japanese(memory.stored.text)} == languages,
            -memory.created_at.timestamp(),
        )

    chosen = {memory.id for memory in _fitting(sorted(current, key=priority), max_tokens)}
    return [memory for memory in current if memory.id in chosen]


def _fitting(memories: Sequence[MemoryEntry], max_tokens: int) -> Iterator[MemoryEntry]:
    for memory in memories:
        max_tokens -= tokens.count(format_known(memory, memory.id[:4])) + 1
        if max_tokens < 0:
            return
        yield memory


def _search_ranks(
    workspace: Workspace, memories: Sequence[MemoryEntry], texts: Sequence[str]
) -> dict[str, int]:
    """By id, the best place that each memory took in a search for one of the texts."""
    everything = workspace.long_term.memory_state.memories.keys()
    excluded = frozenset(everything - {memory.id for memory in memories})
    ranks: dict[str, int] = {}
    for text in texts:
        request = replace(workspace.search_request(text), excluded_keys=excluded)
        scope = SearchFilter(kinds=("memory",))
        for rank, hit in enumerate(workspace.retriever.search(request, _HITS_PER_MESSAGE, scope)):
            ranks[hit.id] = min(rank, ranks.get(hit.id, rank))
    return ranks
