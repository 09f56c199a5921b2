"""The last turns of the previous session, which are shown to the model in a new one."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from hermesish.context.conversation import Conversation, turn_starts
from hermesish.llm import tokens
from hermesish.nlp.project_references import reply_is_about_project, split_by_subject
from hermesish.schema.events import ERASED, Message
from hermesish.text import mask_secrets

_MAX_TURNS = 3
_WINDOW_SHARE, _MAX_TOKENS = 0.05, 600


def describe_ending(previous: Conversation, window: int, project: str, *, user_only: bool) -> str:
    spoken = (message for message in previous.in_context() if message.role != "tool")
    messages = [
        said for said in _not_of_other_projects(spoken, previous, project) if said.text.strip()
    ]
    start = min(turn_starts(messages)[-_MAX_TURNS:], default=len(messages))
    messages = [message for message in messages[start:] if message.text != ERASED]
    messages = [message for message in messages if message.role == "user" or not user_only]
    del messages[: -2 * _MAX_TURNS]
    lines = []
    for message in messages:
        text = " ".join(mask_secrets(message.text[:4000]).split())
        head = tokens.head(text, min(int(window * _WINDOW_SHARE), _MAX_TOKENS) // len(messages))
        label = "I said earlier" if user_only else f"[{message.created_at:%Y-%m-%d}] {message.role}"
        lines.append(f"{label}: {head}{'…' * (head != text)}")
    return "\n".join(lines)


def _not_of_other_projects(
    messages: Iterable[Message], conversation: Conversation, project: str
) -> Iterator[Message]:
    about_project = False
    for message in messages:
        if conversation.projects[message.id] in (None, project):
            yield message
        elif message.role == "user":
            pieces = split_by_subject(message.text)
            about_project = any(project_only for _, project_only in pieces)
            yield replace(message, text="".join(text for text, only in pieces if not only))
        elif not (about_project or reply_is_about_project(message.text)):
            yield message
