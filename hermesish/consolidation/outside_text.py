"""Finds the text in a conversation that came from a page, a file or a paste."""

from hermesish.context.conversation import Conversation
from hermesish.context.pasted_text import split_pasted


def replies_after_outside_text(conversation: Conversation) -> frozenset[str]:
    """The ids of the replies that may repeat tool output, an attachment, a note or a paste."""
    ids, has_seen_it = set(), False
    for message in conversation.messages:
        if message.role == "assistant":
            ids.update([message.id] * has_seen_it)
        elif not has_seen_it:
            is_outside = (
                message.role == "tool" or message.attachments or message.pictures or message.piped
            )
            is_outside = is_outside or conversation.recalled_own_note(message.id)
            has_seen_it = bool(is_outside or split_pasted(message)[1])
    return frozenset(ids)
