"""Chooses which messages a compression replaces, and which stay verbatim."""

from itertools import accumulate

from msgspec import Struct

from hermesish.context.conversation import Conversation, turn_starts
from hermesish.context.request import RequestLayout, recalled_text
from hermesish.llm import tokens
from hermesish.schema.events import Message


class Split(Struct, frozen=True):
    covered: tuple[Message, ...]
    first_kept: str
    turn_request: str | None
    """The request of a turn in progress, kept with any steering although the split is later."""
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
    # What was recalled for a message does not outlast the compression.
    recalled = (recalled_text(conversation, one.id) * (one.role == "user") for one in messages)
    kept_sizes = [size - tokens.count(text) for size, text in zip(sizes, recalled, strict=True)]
    tokens_from = list(accumulate(reversed(kept_sizes)))[::-1]
    turns = turn_starts(messages) or [0]
    start = next((index for index in turns if tokens_from[index] <= tail), turns[-1])
    request = None
    last = messages[-1]
    in_progress = last.role == "tool" or last.steering or bool(last.tool_calls)
    if tokens_from[start] > tail * (1 if in_progress else 3) and (urgent or in_progress):
        # Only before a reply: a split must never separate a call from its result.
        later = range(start + 1, len(messages))
        if replies := [index for index in later if messages[index].role == "assistant"]:
            request = messages[start] if in_progress and messages[start].role == "user" else None
            start = next((index for index in replies if tokens_from[index] <= tail), replies[-1])
    before = messages[messages.index(request) : start] if request else []
    still_sent = {message.id for message in before if message.role == "user"}
    covered = tuple(message for message in messages[:start] if message.id not in still_sent)
    if not covered:
        return None
    kept_tokens = tokens_from[start] + sum(layout.message_tokens[id] for id in still_sent)
    if messages[start].id not in conversation.environments:  # The note moves to the first message.
        kept_tokens += tokens.count(conversation.environment_at(messages[start].id))
    request_id = request.id if request else None
    return Split(covered, messages[start].id, request_id, sum(sizes) - kept_tokens, kept_tokens)
