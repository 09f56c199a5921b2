"""Chooses which messages a compression replaces, and which stay verbatim."""

from dataclasses import dataclass
from itertools import accumulate

from hermesish.context.conversation import Conversation, turn_starts
from hermesish.context.request import RequestLayout
from hermesish.schema.events import Message


@dataclass(frozen=True)
class Split:
    covered: tuple[Message, ...]
    first_kept: str
    turn_request: str | None
    """The request of a turn in progress, kept although the split falls after it."""
    covered_tokens: int
    kept_tokens: int


def split(
    conversation: Conversation, layout: RequestLayout, tail: int, *, urgent: bool
) -> Split | None:
    """Keep whole turns within `tail` tokens, and the last turn whatever its size, if we can."""
    messages = conversation.in_context()
    if not messages:
        return None
    sizes = [layout.message_tokens.get(message.id, 0) for message in messages]
    tokens_from = list(accumulate(reversed(sizes)))[::-1]
    turns = turn_starts(messages) or [0]
    start = next((index for index in turns if tokens_from[index] <= tail), turns[-1])
    request = None
    in_progress = messages[-1].role == "tool" or bool(messages[-1].tool_calls)
    if tokens_from[start] > tail * (1 if in_progress else 3) and (urgent or in_progress):
        # Only before a reply: a split must never separate a call from its result.
        later = range(start + 1, len(messages))
        if replies := [index for index in later if messages[index].role == "assistant"]:
            request = messages[start] if in_progress and messages[start].role == "user" else None
            start = next((index for index in replies if tokens_from[index] <= tail), replies[-1])
    covered = tuple(message for message in messages[:start] if message is not request)
    if not covered:
        return None
    kept_tokens = tokens_from[start] + (layout.message_tokens[request.id] if request else 0)
    request_id = request.id if request else None
    return Split(covered, messages[start].id, request_id, sum(sizes) - kept_tokens, kept_tokens)
