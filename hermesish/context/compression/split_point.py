"""Where to cut: which messages a compression covers, and which stay as they were said."""

from dataclasses import dataclass

from hermesish.context.conversation import Conversation
from hermesish.context.request import RequestLayout
from hermesish.schema.events import Message


@dataclass(frozen=True)
class Split:
    covered: tuple[Message, ...]
    first_kept: str
    turn_request: str | None
    """The request of a turn in progress, kept although the cut falls after it."""
    covered_tokens: int
    kept_tokens: int


def split(
    conversation: Conversation, layout: RequestLayout, tail: int, *, urgent: bool
) -> Split | None:
    """Keep whole turns within `tail` tokens, and the last turn whatever its size, if we can."""
    messages = conversation.in_context()
    if not messages:
        return None
    after = [0] * (len(messages) + 1)
    for at in reversed(range(len(messages))):
        after[at] = after[at + 1] + layout.message_tokens.get(messages[at].id, 0)
    turns = [at for at, message in enumerate(messages) if message.role == "user"] or [0]
    cut = next((at for at in turns if after[at] <= tail), turns[-1])
    opener = None
    in_progress = messages[-1].role == "tool" or bool(messages[-1].tool_calls)
    if after[cut] > tail * (3 if not in_progress else 1) and (urgent or in_progress):
        # Only before a reply: a cut must never part a call from its result.
        rounds = [at for at in range(cut + 1, len(messages)) if messages[at].role == "assistant"]
        if rounds:
            opener = messages[cut] if in_progress and messages[cut].role == "user" else None
            cut = next((at for at in rounds if after[at] <= tail), rounds[-1])
    covered = tuple(message for message in messages[:cut] if message is not opener)
    if not covered:
        return None
    kept = after[cut] + (layout.message_tokens[opener.id] if opener else 0)
    return Split(covered, messages[cut].id, opener.id if opener else None, after[0] - kept, kept)
