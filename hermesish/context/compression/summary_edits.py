"""Carries what the user changed in a summary through later compressions."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from hermesish.context.conversation import Conversation
from hermesish.llm import tokens
from hermesish.schema.events import Compression, LedgerEntry

_HEADING = "## The user's own corrections"


def written_by_user(before: Compression, edited: str) -> tuple[str, ...]:
    """The lines of the edited summary that are new, or that the user wrote in an earlier edit."""
    generated = set(_lines(before.summary)) - set(before.user_lines)
    lines = (line for line in _lines(edited) if line not in generated and line != _HEADING)
    return tuple(dict.fromkeys(lines))


def lines_within(lines: Sequence[str], budget: int) -> tuple[str, ...]:
    """Those that fit. The others are compressed like the rest of the summary."""
    budget -= tokens.count(_HEADING)
    kept = []
    for line in lines:
        if (size := tokens.count(line) + 1) <= budget:
            kept.append(line)
            budget -= size
    return tuple(kept)


def with_user_lines(summary: str, lines: Sequence[str]) -> str:
    if not lines:
        return summary
    return "\n".join([without_user_lines(summary, lines), _HEADING, *lines]).strip()


def without_user_lines(summary: str, lines: Sequence[str]) -> str:
    if not lines:
        return summary
    return "\n".join(line for line in summary.split("\n") if line.strip() not in {_HEADING, *lines})


def removed_by_user(conversation: Conversation) -> Callable[[LedgerEntry], bool]:
    """Tells whether the user deleted this id or decision from a summary, after it last came up."""
    edits = [
        (before.event.summary, after.event.summary, after.start)
        for before, after in pairwise(conversation.boundaries)
        if isinstance(before.event, Compression)
        and isinstance(after.event, Compression)
        and after.event.edited
    ]

    def is_removed(entry: LedgerEntry) -> bool:
        position = positions.get(entry.message_id, 0)
        return any(position < start and is_deleted(entry, old, new) for old, new, start in edits)

    # A copy, because the conversation moves on while the ledger is made.
    positions = {message.id: index for index, message in enumerate(conversation.messages)}
    return is_removed


def is_deleted(entry: LedgerEntry, old: str, new: str) -> bool:
    return entry.kind in ("id", "decision") and entry.text in old and entry.text not in new


def _lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split("\n"))))
