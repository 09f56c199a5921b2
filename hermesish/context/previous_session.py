"""How the session before ended, for a new one to pick up the thread."""

from hermesish.context.conversation import Conversation
from hermesish.llm import tokens
from hermesish.schema.events import ERASED
from hermesish.text import mask_secrets

_TURNS = 3
_SHARE, _MOST = 0.05, 600


def describe_ending(before: Conversation, window: int, *, users_words_only: bool) -> str:
    said = [it for it in before.in_context() if it.role != "tool" and it.text.strip()]
    starts = [at for at, message in enumerate(said) if message.role == "user"][-_TURNS:]
    said = [it for it in said[starts[0] :] if it.text != ERASED] if starts else []
    said = [it for it in said if it.role == "user" or not users_words_only][-2 * _TURNS :]
    lines = []
    for message in said:
        text = " ".join(mask_secrets(message.text[:4000]).split())
        kept = tokens.head(text, min(int(window * _SHARE), _MOST) // len(said))
        lead = (
            "I said earlier"
            if users_words_only
            else f"[{message.created_at:%Y-%m-%d}] {message.role}"
        )
        lines.append(f"{lead}: {kept}{'…' * (kept != text)}")
    return "\n".join(lines)
