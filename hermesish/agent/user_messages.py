"""Turns what the user typed into a logged message, with the files that it names."""

import asyncio
from collections.abc import Mapping
from functools import partial

from hermesish.agent import pins, recall_feedback
from hermesish.agent.session import Session
from hermesish.context.attachments import Attached, find_attachments, has_mentions
from hermesish.errors import HermesishError, UsageError
from hermesish.llm.types import Notice
from hermesish.pictures import ScaledPicture
from hermesish.schema.events import Attachment, Message
from hermesish.skills.instructions import skill_instructions
from hermesish.text import replace_surrogates

MAX_MESSAGE_CHARACTERS = 10_000_000


class MessageTooLong(UsageError):
    def __init__(self) -> None:
        super().__init__(f"The message is over {MAX_MESSAGE_CHARACTERS:,} characters. Split it.")


def checked_text(typed: str, piped: str = "") -> str:
    text = replace_surrogates("\n\n".join(filter(None, (typed, piped))))
    if not text.strip():
        raise UsageError("The message is empty.")
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise MessageTooLong
    return text


async def record_message(
    session: Session,
    typed: str,
    *,
    piped: str = "",
    skill: str | None = None,
    steering: bool = False,
    pasted: Mapping[str, ScaledPicture],
) -> Message:
    def warn(text: str) -> None:
        session.emit(Notice(text, warning=True))

    text, typed = checked_text(typed, piped), replace_surrogates(typed)
    deny_rule = partial(session.approvals.deny_rule, "read_file")
    found = Attached()
    try:
        if has_mentions(typed):
            found = await asyncio.to_thread(
                find_attachments, typed, session.folder, deny_rule, pasted
            )
    except HermesishError as error:
        if not steering:
            raise
        warn(f"{error} Your message is sent without attachments.")  # The task must go on.
    for warning in found.warnings:
        warn(warning)
    files = tuple(found.files.values())
    if skill:
        loaded = session.workspace.skills.get(skill)
        instructions = skill_instructions(loaded, typed)
        files += (Attachment(f"the skill {loaded.name}", instructions, loaded.name),)
    recall_feedback.record_implicit_feedback(session, text)
    pins.sync_to_session(session)
    pictures = tuple(session.pictures.add(name, *one) for name, one in found.pictures.items())
    return session.record(
        Message(
            role="user",
            text=text,
            attachments=files,
            pictures=pictures,
            piped=bool(piped),
            steering=steering,
        )
    )
