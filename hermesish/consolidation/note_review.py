"""Taking stock of MEMORY.md and USER.md, from what is new. It needs no tool calls."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from hermesish.consolidation.budgeted_model import BudgetedModel
from hermesish.consolidation.one_off_requests import only_records_a_request
from hermesish.errors import UsageError
from hermesish.llm import tokens
from hermesish.llm.json_answers import get_text
from hermesish.llm.json_schema import TEXT, list_of, object_of, one_of
from hermesish.llm.types import Request
from hermesish.memory.note_writer import NoteAction, NoteTarget
from hermesish.nlp.rarity import content_words, matched_rarity, total_rarity
from hermesish.nlp.relative_dates import resolve_relative_dates
from hermesish.nlp.salience import is_question
from hermesish.nlp.tokenizer import normalize_line, tokenize
from hermesish.prompts import prompt
from hermesish.retrieval.query import is_pleasantry
from hermesish.schema.events import Message
from hermesish.schema.journal import FileChange
from hermesish.text import mask_secrets, one_line
from hermesish.threads import in_daemon_thread
from hermesish.workspace import Workspace

_MOST_CHANGES = 8
_MOST_TOKENS = 5000
_OFTEN, _MOST_COUNTED = 3, 30
_TURN_FOR_OTHERS = 0.002
_TARGETS: tuple[NoteTarget, ...] = ("user", "memory")
_ACTIONS = ("add", "replace", "remove")
_SCHEMA = object_of(
    changes=list_of(
        object_of(
            action=one_of(_ACTIONS), target=one_of(_TARGETS), text=TEXT, old=TEXT, reason=TEXT
        )
    )
)


async def review(
    background: BudgetedModel, said: Sequence[Message], generation: int
) -> list[FileChange]:
    workspace = background.workspace
    note_writer, room = workspace.note_writer, min(_MOST_TOKENS, background.info.window // 6)
    turns = (
        f"[{it.created_at:%Y-%m-%d}] "
        f"{resolve_relative_dates(one_line(it.text, 600), it.created_at)}"
        for it in said
        if it.role == "user"
    )
    parts: dict[str, str] = {
        target: tokens.tail(workspace.files.read(note_writer.path(target)), room)
        for target in _TARGETS
    }
    standing_out = await in_daemon_thread(lambda: _standing_out(workspace, said))
    material = {
        **parts,
        "recurring": tokens.head(standing_out, room // 2),
        "turns": tokens.tail("\n".join(turns), room),
    }
    limits = {f"{target}_limit": note_writer.limit(target) for target in _TARGETS}
    messages = [
        {"role": "system", "content": prompt("review-notes", most=_MOST_CHANGES)},
        {
            "role": "user",
            "content": mask_secrets(prompt("review-notes-input", **material, **limits)),
        },
    ]
    request = Request(messages, max_tokens=min(2000, room), is_background=True, schema=_SCHEMA)
    items = await background.ask_for_objects("review", request, "action")
    known, changes = set(tokenize("\n".join(material.values()))), []
    for item in items[:_MOST_CHANGES]:
        action, target, text, old, reason = (
            get_text(item, key).strip() for key in ("action", "target", "text", "old", "reason")
        )
        claims = content_words(text)
        is_grounded = matched_rarity(claims, known) >= total_rarity(claims) / 2
        is_chatter = action != "remove" and _is_chatter(text, material["turns"])
        if action in _ACTIONS and target in _TARGETS and is_grounded and not is_chatter:
            # It may name an entry that is not there.
            with workspace.long_term.unless_erased_since(generation), suppress(UsageError):
                written = note_writer.write(
                    cast(NoteAction, action), target, text, old, reason, "review"
                )
                changes += [written.change] if written.change else []
    return changes


def _is_chatter(text: str, turns: str) -> bool:
    """A small model copies greetings, questions and passing requests into the notes."""
    return (
        is_question(text)
        or is_pleasantry(normalize_line(text))
        or only_records_a_request(text, turns)
    )


def _standing_out(workspace: Workspace, said: Sequence[Message]) -> str:
    memory_state = workspace.long_term.memory_state
    times = {it.stored.text: len(it.occurrences) for it in memory_state.current()}
    # One message at a time: a turn's recall needs the index too, and must not wait for long.
    for message in said[-_MOST_COUNTED:]:
        times |= {it.text: it.times for it in workspace.recurring(1, [message.id])}
        time.sleep(_TURN_FOR_OTHERS)
    lines = [
        f"{number} times: {one_line(text, 200)}"
        for text, number in Counter(times).most_common(10)
        if number >= _OFTEN
    ]
    used = sorted(memory_state.current(), key=lambda it: -memory_state.recall_stats(it.id).uses)[
        :10
    ]
    lines += [
        f"used {uses} times: {one_line(kept.stored.text, 200)}"
        for kept in used
        if (uses := memory_state.recall_stats(kept.id).uses) >= _OFTEN
    ]
    return "\n".join(lines)
