"""Copies the memories that it would be dangerous to miss, such as an allergy, into USER.md.

Recall may miss a memory, but USER.md is in every request. The model only picks: the text that is
written is the memory's own.
"""

from collections.abc import Sequence

from hermesish.consolidation.budgeted_model import BudgetedModel
from hermesish.errors import EditRefused, UsageError
from hermesish.llm import tokens
from hermesish.llm.json_schema import list_of, object_of, one_of
from hermesish.memory.note_writer import SAFETY_PREFIXES, NoteAction
from hermesish.memory.state import MemoryEntry, is_summary
from hermesish.prompts import prompt
from hermesish.schema.journal import FileChange, ReviewCursor
from hermesish.store.markdown import without_comments
from hermesish.text import is_japanese, mask_secrets, one_line
from hermesish.workspace import Workspace

MEMORIES_PER_REVIEW = 30
_MAX_ENTRY_CHARACTERS = 200
_RISKS = ("allergy", "intolerance", "medicine", "condition", "pregnancy")
# Not another program, whose text should not reach every request unasked.
_TRUSTED_WRITERS = ("user", "extractor", "agent")


def unreviewed_memories(workspace: Workspace) -> list[MemoryEntry]:
    if not workspace.settings.memory.review:
        return []
    reviewed = {id for entry in workspace.long_term.entries_of(ReviewCursor) for id in entry.upto}
    return [
        memory
        for memory in workspace.long_term.memory_state.current()
        if memory.id not in reviewed
        and memory.stored.by in _TRUSTED_WRITERS
        and not is_summary(memory.stored.namespace)
        and memory.is_about_user_everywhere
    ]


async def review_safety(
    model: BudgetedModel, memories: Sequence[MemoryEntry], erase_count: int
) -> list[FileChange]:
    workspace, writer = model.workspace, model.workspace.note_writer
    profile = without_comments(workspace.files.read(writer.path("user")))
    numbered = {str(number): memory for number, memory in enumerate(memories, 1)}
    lines = "\n".join(f"{number}. {_text(memory)}" for number, memory in numbered.items())
    shown = tokens.tail(profile, model.info.window // 6)
    items = await model.ask_for_objects(
        "safety review",
        prompt("review-safety"),
        mask_secrets(prompt("review-safety-input", profile=shown, memories=lines)),
        schema=object_of(memories=list_of(object_of(risk=one_of(_RISKS), number=one_of(numbered)))),
        max_tokens=20 * (len(memories) + 1),
        key="number",
    )
    picked, changes = {item["number"].strip(". ") for item in items}, []
    with workspace.long_term.unless_erased_since(erase_count):
        for number, memory in numbered.items():
            outdated = next((old for old in map(_entry, memory.history()) if old in profile), "")
            # A model that wrongly supersedes an allergy must not remove it; the user may.
            if number in picked or (outdated and memory.stored.by == "user"):
                changes.append(_write_entry(workspace, memory, outdated))
        reviewed = tuple(memory.id for memory in memories)
        workspace.long_term.journal.append(ReviewCursor(job="notes", upto=reviewed))
    return list(filter(None, changes))


def _write_entry(workspace: Workspace, memory: MemoryEntry, outdated: str) -> FileChange | None:
    writer, entry = workspace.note_writer, _entry(memory)
    action: NoteAction = "replace" if outdated else "add"
    reason, source = "It could do harm if it were missed.", memory.stored.source
    try:
        change = writer.write(action, "user", entry, outdated, reason, "review", source).change
    except (EditRefused, UsageError) as error:
        workspace.warn(f"The note “{entry}” was not written. {error}")
        return None
    if change is None and entry not in workspace.files.read(writer.path("user")):
        workspace.warn(f"USER.md has no room for “{entry}”. memory.user_limit raises its limit.")
    return change


def _text(memory: MemoryEntry) -> str:
    text = one_line(memory.stored.text, _MAX_ENTRY_CHARACTERS)
    for prefix in SAFETY_PREFIXES:
        text = text.removeprefix(prefix)
    return text


def _entry(memory: MemoryEntry) -> str:
    english, japanese = SAFETY_PREFIXES
    return (japanese if is_japanese(memory.stored.text) else english) + _text(memory)
