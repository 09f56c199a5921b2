"""Which of the user's edits of pages count when the journal is replayed."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from hermesish.nlp.tokenizer import normalize
from hermesish.schema.events import ERASED
from hermesish.schema.journal import (
    ChangeDecision,
    FileChange,
    JournalEntry,
    MemoryMove,
    StoredMemory,
)


class PageEdits:
    def __init__(self, entries: Sequence[JournalEntry]) -> None:
        edits = {
            line.id: line.edit for line in entries if isinstance(line, FileChange) and line.edit
        }
        states = {line.target: line.state for line in entries if isinstance(line, ChangeDecision)}
        self.applied = {id: edit for id, edit in edits.items() if states.get(id) != "undone"}
        """By the id of the change."""
        self.typed_ids = {id for edit in self.applied.values() for id in edit.added}
        self.undone_ids = {id for edit in edits.values() for id in edit.added} - self.typed_ids
        self.retired_ids: set[str] = set()
        """Filled in by the replay, like `withdrawn_at`."""
        self.withdrawn_at: dict[str, datetime] = {}
        """When the user deleted or reworded each memory."""


def refiled(memory: StoredMemory, move: MemoryMove) -> StoredMemory:
    subject = "" if move.subject == ERASED else move.subject
    # The subject of its last page stays among its names only if the text names it.
    is_named = normalize(memory.subject) in normalize(memory.text)
    names = (name for name in memory.entities if is_named or name != memory.subject)
    return replace(
        memory,
        namespace=move.namespace if move.namespace.startswith("/") else memory.namespace,
        entities=tuple(dict.fromkeys(filter(None, [subject, *names]))),
        subject=subject,
        project=move.project,
    )
