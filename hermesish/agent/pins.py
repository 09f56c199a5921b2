"""Pins: three slots of the workspace, copied into each session's log as they change."""

import re

from msgspec.structs import replace

from hermesish.agent.session import Session
from hermesish.llm.types import Notice
from hermesish.memory.long_term import MAX_MEMORY_CHARACTERS, MAX_PIN_CHARACTERS
from hermesish.nlp.own_words import own_words
from hermesish.nlp.rarity import content_words
from hermesish.schema.events import Drop, Message, Pin
from hermesish.text import lazy_pattern, one_line

_TURNS_BETWEEN_REMINDERS = 10
_REQUEST_THEN_TEXT = lazy_pattern(
    r"(?:please[, ]+)?remember (?:this|that)\b(?: please)?(?:\s*[:,.!—-]+|(?<=that)|$)\s*(.*)"
    r"|(?:これ[をは、]?)?覚え(?:といて|ておいて)(?:ください|ね)?[:：、。！\s]\s*(.*)",
    re.I | re.S,
)
_TEXT_THEN_REQUEST = lazy_pattern(
    r"(.*?)(?:[.!,;—]\s*(?:please )?remember (?:this|that)(?:,? please)?"
    r"|(?:って|ということ[をは]?|こと[をは]?|[をは])?[、。\s]*(?:これ[をは、]?)?"
    r"覚え(?:といて|ておいて)(?:ください|ね|よ)?)[.!。！\s]*",
    re.I | re.S,
)


def text_to_remember(text: str) -> str | None:
    """What is to be remembered. Empty when that is whatever was said before."""
    text = text.strip()
    if len(text) > MAX_MEMORY_CHARACTERS or text.endswith(("?", "？")):
        return None
    match = _REQUEST_THEN_TEXT.fullmatch(text)
    if not match and own_words(text).endswith(text[-12:]):  # Not the last words of a pasted mail.
        match = _TEXT_THEN_REQUEST.fullmatch(text)
    return next((group.strip() for group in match.groups() if group), "") if match else None


def pin(session: Session, text: str, source: str | None = None) -> None:
    if session.incognito:
        session.record(Pin(text=text))
        return
    displaced = session.workspace.long_term.pin_text(
        text, session=session.log.id, source=source, said_in=session.location.project
    )
    sync_to_session(session)
    if displaced:
        oldest = one_line(displaced.stored.text, 60)
        session.emit(Notice(f"There are three pins at most. “{oldest}” is now a memory."))


def unpin(session: Session, text: str) -> None:
    memory = session.workspace.long_term
    for entry in () if session.incognito else memory.pins():
        if entry.stored.text == text:
            memory.unpin(entry.id)
    session.record(Drop(text=text))


def sync_to_session(session: Session) -> None:
    conversation = session.conversation
    wanted = list(session.workspace.pins(session.location.project).values())
    for text in [pin for pin in conversation.pins if pin not in wanted and not session.incognito]:
        session.record(Drop(text=text))
    for text in wanted:
        was_unpinned = session.incognito and text in conversation.dropped_instructions
        if text not in conversation.pins and not was_unpinned:
            session.record(Pin(text=text))


def requested_text(session: Session, typed: str, message: Message) -> str:
    """What the message asks to have remembered, if anything: its words, or the message before."""
    if (text := text_to_remember(typed)) is None:
        return ""
    if not content_words(text) and not (text and re.search("[:：]", typed)):
        said = (other for other in reversed(session.conversation.messages) if other.role == "user")
        earlier = (other.text for other in said if other.id != message.id)
        text = next((other for other in earlier if content_words(other[:500])), "")
    return " ".join(text.split())


def _keep_unpinned(session: Session, text: str, source: str) -> None:
    """A pin that was cut short could say something else."""
    outcome = "Pin a shorter text with /pin."
    if not session.incognito and len(text) <= MAX_MEMORY_CHARACTERS:
        memory = session.workspace.long_term
        draft = memory.draft(text, session=session.log.id, said_in=session.location.project)
        memory.save([replace(draft, source=source)])
        outcome = "It is kept whole as a memory."
    session.emit(Notice(f"That is over a pin's {MAX_PIN_CHARACTERS} characters. {outcome}"))


def after_turn(session: Session, typed: str, message: Message) -> None:
    """Pin what the user asked to be remembered; and now and then, ask about a pin."""
    # Only what was typed: piped text was not written by the user.
    if len(text := requested_text(session, typed, message)) > MAX_PIN_CHARACTERS:
        _keep_unpinned(session, text, message.id)
    elif text:
        pin(session, text, message.id)
    elif message.starts_turn and (pins := list(session.conversation.pins)):
        turns = sum(said.starts_turn for said in session.conversation.messages)
        if turns % _TURNS_BETWEEN_REMINDERS:
            return
        index = (turns // _TURNS_BETWEEN_REMINDERS - 1) % len(pins)
        question = f"Is the pin “{one_line(pins[index], 60)}” still needed?"
        session.emit(Notice(f"{question} If not, /unpin {index + 1} makes it a memory."))
