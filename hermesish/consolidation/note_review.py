"""Asks a model, without tools, how new messages should change MEMORY.md and USER.md."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import cast

from hermesish.consolidation.budgeted_model import BudgetedModel
from hermesish.consolidation.one_off_requests import only_records_a_request
from hermesish.errors import EditRefused, UsageError
from hermesish.llm import tokens
from hermesish.llm.json_answers import get_text
from hermesish.llm.json_schema import TEXT, list_of, object_of, one_of
from hermesish.memory.entry_edits import UnclearEdit
from hermesish.memory.note_writer import NoteAction, NoteTarget
from hermesish.nlp.own_words import own_words
from hermesish.nlp.project_references import is_about_project, split_by_subject
from hermesish.nlp.rarity import content_words, matched_rarity, total_rarity
from hermesish.nlp.relative_dates import with_resolved_dates
from hermesish.nlp.salience import is_question
from hermesish.nlp.tokenizer import normalize_line, tokenize
from hermesish.prompts import prompt
from hermesish.retrieval.query import is_pleasantry
from hermesish.schema.events import Message
from hermesish.schema.journal import FileChange
from hermesish.text import mask_secrets, one_line
from hermesish.threads import in_daemon_thread
from hermesish.workspace import Workspace

_MAX_CHANGES = 8
_MAX_SECTION_TOKENS = 5000
_MIN_REPEATS = 3
_MAX_MESSAGES_CHECKED_FOR_REPEATS = 30
_TARGETS: tuple[NoteTarget, ...] = ("user", "memory")
_ACTIONS = ("add", "replace", "remove")
_TEXT_FIELDS = dict.fromkeys(("text", "old", "reason"), TEXT)
_CHANGE = object_of(action=one_of(_ACTIONS), target=one_of(_TARGETS), **_TEXT_FIELDS)
_SCHEMA = object_of(changes=list_of(_CHANGE))


async def review_notes(
    model: BudgetedModel, messages: Sequence[Message], erase_count: int
) -> list[FileChange]:
    workspace = model.workspace
    writer, limit = workspace.note_writer, min(_MAX_SECTION_TOKENS, model.info.window // 6)
    sections: dict[str, str] = {
        target: tokens.tail(mask_secrets(workspace.files.read(writer.path(target))), limit)
        for target in _TARGETS
    }
    recurring = await in_daemon_thread(lambda: _describe_recurring(workspace, messages))
    sections["recurring"] = tokens.head(recurring, limit // 2)
    turns = (_format_message(message) for message in messages if message.role == "user")
    sections["turns"] = tokens.tail("\n".join(turns), limit)
    file_limits = {f"{target}_limit": writer.limit(target) for target in _TARGETS}
    system = prompt("review-notes", most=_MAX_CHANGES)
    user = prompt("review-notes-input", **sections, **file_limits)
    items = await model.ask_for_objects(
        "review", system, user, schema=_SCHEMA, max_tokens=min(2000, limit), key="action"
    )
    evidence, changes = set(tokenize("\n".join(sections.values()))), []
    for item in items[:_MAX_CHANGES]:
        action, target, text, old, reason = (
            get_text(item, key).strip() for key in ("action", "target", "text", "old", "reason")
        )
        words = content_words(text)
        is_supported = matched_rarity(words, evidence) >= total_rarity(words) / 2
        is_small_talk = action != "remove" and _is_small_talk(text, sections["turns"])
        if action in _ACTIONS and target in _TARGETS and is_supported and not is_small_talk:
            source = _source_of(f"{text} {old}", messages)
            if source in {id for _, id in workspace.long_term.memory_state.undone_messages}:
                continue
            try:
                with workspace.long_term.unless_erased_since(erase_count):
                    note = (cast(NoteAction, action), target, text, old, reason)
                    result = writer.write(*note, by="review", source=source)
                    changes += [result.change] if result.change else []
            except EditRefused as error:
                workspace.warn(f"The note “{text}” was not written. {error}")
            except UnclearEdit:
                workspace.warn(
                    f"The review left “{old}” in {target.upper()}.md: its edit was unclear."
                )
            except UsageError:  # The model may name an entry that is not there.
                pass
    return changes


def _source_of(entry: str, messages: Sequence[Message]) -> str | None:
    """The id of the first message that has the most of the entry's words, if that is enough."""
    words = content_words(entry)
    matched = {said.id: matched_rarity(words, set(tokenize(said.text[:600]))) for said in messages}
    best = max(matched, key=matched.__getitem__, default=None)
    return best if best and matched[best] > total_rarity(words) / 3 else None


def _format_message(message: Message) -> str:
    own = own_words(mask_secrets(message.text), piped=message.piped)
    # The notes are sent in every project.
    own = "".join(piece for piece, project_only in split_by_subject(own) if not project_only)
    text = with_resolved_dates(one_line(own, 600), message.created_at)
    return f"[{message.created_at:%Y-%m-%d}] {text}"


def _is_small_talk(text: str, turns: str) -> bool:
    """A small model copies greetings, questions and one-off requests into the notes."""
    is_greeting = is_pleasantry(normalize_line(text))
    return is_greeting or is_question(text) or only_records_a_request(text, turns)


def _describe_recurring(workspace: Workspace, messages: Sequence[Message]) -> str:
    """What the user has said most often, and the memories that were used most often."""
    state = workspace.long_term.memory_state
    memories = [memory for memory in state.current() if memory.is_about_user_everywhere]
    repeats = {
        memory.stored.text: len(
            memory.occurrences if memory.occasions is None else memory.occasions
        )
        for memory in memories
    }
    for message in messages[-_MAX_MESSAGES_CHECKED_FOR_REPEATS:]:
        repeats |= {hit.text: hit.times for hit in workspace.recurring(1, [message.id])}
        time.sleep(0.002)  # Lets a turn's recall take the index's lock.
    uses = Counter({memory.id: state.recall_stats(memory.id).uses for memory in memories})
    rows = [("", count, text) for text, count in Counter(repeats).most_common(10)]
    rows += [("used ", count, state.memories[id].stored.text) for id, count in uses.most_common(10)]
    return "\n".join(
        f"{prefix}{count} times: {one_line(text, 200)}"
        for prefix, count, text in rows
        if count >= _MIN_REPEATS and not is_about_project(text)
    )
