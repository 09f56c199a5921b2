"""Pins: three slots of the workspace, mirrored into each session's log as they change."""

import re

from hermesish.agent.session import Session
from hermesish.llm.types import Notice
from hermesish.memory.long_term import MAX_PIN_CHARACTERS
from hermesish.nlp.rarity import content_words
from hermesish.schema.events import Drop, Message, Pin
from hermesish.text import lazy_pattern, one_line

_ASK_EVERY = 10
_BEFORE = lazy_pattern(
    r"(?:please[, ]+)?remember (?:this|that)\b(?: please)?(?:\s*[:,.!—-]+|(?<=that)|$)\s*(.*)"
    r"|(?:これ[をは、]?)?覚え(?:といて|ておいて)(?:ください|ね)?[:：、。！\s]\s*(.*)",
    re.I | re.S,
)
_AFTER = lazy_pattern(
    r"(.*?)(?:[.!,;—]\s*(?:please )?remember (?:this|that)(?:,? please)?"
    r"|(?:って|ということ[をは]?|こと[をは]?|[をは])?[、。\s]*(?:これ[をは、]?)?"
    r"覚え(?:といて|ておいて)(?:ください|ね|よ)?)[.!。！\s]*",
    re.I | re.S,
)


def asked_to_remember(text: str) -> str | None:
    """What is to be remembered. Empty when that is whatever was said before."""
    text = text.strip()
    if len(text) > 2000 or text.endswith(("?", "？")):
        return None
    match = _BEFORE.fullmatch(text) or _AFTER.fullmatch(text)
    return next((it.strip() for it in match.groups() if it), "") if match else None


def pin(session: Session, text: str) -> None:
    if session.incognito:
        session.record(Pin(text=text))
        return
    displaced = session.workspace.long_term.pin_text(text, session=session.log.id)
    mirror(session)
    if displaced:
        made_way = one_line(displaced.stored.text, 60)
        session.emit(Notice(f"There are three pins at most. “{made_way}” is now a memory."))


def release(session: Session, text: str) -> None:
    memory = session.workspace.long_term
    for kept in () if session.incognito else memory.pins():
        if kept.stored.text == text:
            memory.unpin(kept.id)
    session.record(Drop(text=text))


def mirror(session: Session) -> None:
    conversation = session.conversation
    wanted = [kept.stored.text for kept in session.workspace.long_term.pins()]
    for text in [it for it in conversation.pins if it not in wanted and not session.incognito]:
        session.record(Drop(text=text))
    for text in wanted:
        if text not in conversation.pins and not (
            session.incognito and text in conversation.dropped_instructions
        ):
            session.record(Pin(text=text))


def after_turn(session: Session, typed: str, message: Message) -> None:
    """Pin what the user asked to be remembered; and now and then, ask about a pin."""
    # Only what was typed: piped text is not the user's own word.
    asked = [it for it in session.conversation.messages if it.role == "user"]
    if (text := asked_to_remember(typed)) is not None:
        earlier = (
            it.text for it in reversed(asked) if it is not message and content_words(it.text[:500])
        )
        if text := text if content_words(text) else next(earlier, ""):
            pin(session, one_line(text, MAX_PIN_CHARACTERS))
    elif len(asked) % _ASK_EVERY == 0 and (pins := list(session.conversation.pins)):
        at = (len(asked) // _ASK_EVERY - 1) % len(pins)
        question = f"Is the pin “{one_line(pins[at], 60)}” still needed?"
        session.emit(Notice(f"{question} If not, /unpin {at + 1} makes it a memory."))
