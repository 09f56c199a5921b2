"""Which checkpoints belong to which turn of a conversation."""

from asyncio import to_thread
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile

from msgspec import Struct

from hermesish.agent.session import Session
from hermesish.checkpoints.records import Changes, Checkpoint, combine
from hermesish.context.conversation import Conversation, turn_starts
from hermesish.schema.events import Message
from hermesish.tools.definition import ERROR_PREFIX

_WRITING_TOOLS = ("write_file", "edit_file", "shell", "mcp_")
_NO_CHECKPOINT = (
    "There is no checkpoint of that turn's files. It may have been pruned, taken on another "
    "machine, or turned off."
)


class TurnChanges(Struct, frozen=True):
    request: Message
    checkpoints: list[Checkpoint]
    changes: Changes
    gaps: list[str]


def turns(conversation: Conversation) -> list[list[Message]]:
    messages = conversation.messages
    return [messages[start:end] for start, end in pairwise([*turn_starts(messages), len(messages)])]


async def changes_of(session: Session, messages: Sequence[Message]) -> TurnChanges:
    ids = [message.id for message in messages if message.starts_turn]
    checkpoints = await to_thread(session.checkpoints.checkpoints_of, ids)
    gaps = list(dict.fromkeys(gap for checkpoint in checkpoints for gap in checkpoint.gaps))
    if not checkpoints and _may_have_written(messages):
        gaps.append(_NO_CHECKPOINT)
    changes = combine(checkpoint.changes for checkpoint in checkpoints)
    return TurnChanges(messages[0], checkpoints, changes, gaps)


async def left_by_undo(session: Session) -> TurnChanges | None:
    """The latest turn, if it was undone without its files and they can still be taken back."""
    events, conversation = reversed(session.log.events), session.conversation
    requests = (event for event in events if isinstance(event, Message) and event.starts_turn)
    for request in takewhile(lambda message: conversation.position(message.id) is None, requests):
        turn = await changes_of(session, [request])
        if not all(change.obstacle for change in turn.changes.values()):
            return turn
    return None


def _may_have_written(messages: Iterable[Message]) -> bool:
    results = (message for message in messages if message.role == "tool")
    return any(
        (result.name or "").startswith(_WRITING_TOOLS) and not result.text.startswith(ERROR_PREFIX)
        for result in results
    )
