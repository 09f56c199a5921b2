"""The step of a turn that recalls memories for the user's message, before the model call."""

import asyncio
import re
from contextlib import suppress

from msgspec import Struct

from hermesish.agent.session import Session
from hermesish.context.conversation import Conversation
from hermesish.context.recall_lines import recalled_keys
from hermesish.llm.types import Notice
from hermesish.memory.long_term import ErasedMeanwhile
from hermesish.nlp.briefing_requests import asked_until
from hermesish.nlp.dates import midnight, zone_of
from hermesish.nlp.rarity import content_words, total_rarity
from hermesish.nlp.recap_requests import find_recap_request
from hermesish.nlp.salience import is_question
from hermesish.schema.events import Message, Recall, RecalledHit
from hermesish.schema.results import Hit
from hermesish.text import lazy_pattern, one_line
from hermesish.threads import in_daemon_thread

_TIMEOUT_SECONDS = 10
_COOLDOWN_TURNS = 5
_RECENT_MESSAGES = 9
_SELF_CONTAINED_RARITY = 16
_PRONOUN = lazy_pattern(r"\b(?:that|it|this|those|them|the same)\b|[そあこ][れの]|例の|同じ", re.I)


class RecallResult(Struct, frozen=True):
    hits: list[Hit]
    lines: list[RecalledHit]


async def recall_for_message(session: Session, message: Message) -> list[Hit]:
    """Recall, and log what was found, so that it is sent with this message."""
    settings, conversation = session.settings.recall, session.conversation
    is_due = settings.when == "turn" or message is conversation.messages[0]
    if not (settings.enabled and is_due) or message.id in conversation.recalls:
        return []
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            found = await recall_without_logging(session, message.text, message_id=message.id)
    except TimeoutError:
        session.emit(Notice("The index is still being built, so nothing was recalled this time."))
        return []
    if not found.lines:
        return found.hits
    with suppress(ErasedMeanwhile), session.unless_erased():
        recall = Recall(target=message.id, hits=tuple(found.lines))
        session.recall_awaiting_feedback = session.record(recall)
        return found.hits
    return []


async def recall_without_logging(session: Session, text: str, message_id: str = "") -> RecallResult:
    """What this text would bring up as the next message. Nothing is logged."""
    workspace, conversation = session.workspace, session.conversation
    context_text, recently_recalled = _context_text(session), _recently_recalled(conversation, text)
    recent = conversation.messages[-_RECENT_MESSAGES:]
    visible, now = conversation.visible_ids(), workspace.clock()
    compressed = conversation.since_clear() if conversation.compression else []
    is_about_period = find_recap_request(text, now) or asked_until(text, now.date())

    def recall() -> RecallResult:
        hits, lines = workspace.recall_for_prompt(
            text
            if is_about_period
            else _with_previous_message_if_vague(text, conversation, message_id),
            window=conversation.window,
            excluded_ids=visible | {message_id},
            recently_recalled=recently_recalled,
            context_text=context_text,
            recent_recalls=sum(message.id in conversation.recalls for message in recent),
            compressed_keys=frozenset(said.id for said in compressed) - visible,
            rng=session.rng,
            project=session.location.project,
            is_new_day=_is_first_today(session, message_id),
        )
        skills = _unlisted_skills(session, text, context_text, recently_recalled)
        return RecallResult(hits, lines + skills)

    return await in_daemon_thread(recall)


def _is_first_today(session: Session, message_id: str) -> bool:
    """In any chat. An incognito message is not indexed, so its own chat is looked at too."""
    now = session.workspace.clock()
    start = midnight(now.date(), zone_of(now))
    others = (said for said in reversed(session.conversation.messages) if said.id != message_id)
    if (previous := next(others, None)) and previous.created_at.timestamp() >= start:
        return False
    first = session.workspace.index.read(lambda reader: reader.first_typed_since(start))
    return first in (None, message_id)


def _with_previous_message_if_vague(text: str, conversation: Conversation, message_id: str) -> str:
    """A short message such as "fix that" is searched together with the one before."""
    is_vague = len(text) <= 200 and _PRONOUN.search(text)
    if not is_vague or total_rarity(content_words(text)) > _SELF_CONTAINED_RARITY:
        return text
    others = (message for message in conversation.in_context() if message.id != message_id)
    before = [message.text[-300:] for message in others if message.role == "user"]
    subject = next(filter(content_words, reversed(before[-2:])), "")
    return f"{subject} {text}".strip()


def _recently_recalled(conversation: Conversation, text: str) -> frozenset[str]:
    """What is in the context from an earlier recall. Unless asked for, also what was until now."""
    latest = conversation.messages[-4 * _COOLDOWN_TURNS :]
    user_ids = [message.id for message in latest if message.role == "user"]
    recent = (
        user_ids[-_COOLDOWN_TURNS:] if conversation.compression and not is_question(text) else []
    )
    sent = (said.id for said in conversation.in_context() if conversation.sent_recall(said.id))
    targets = [*recent, *sent]
    recalls = (conversation.recalls[id] for id in targets if id in conversation.recalls)
    return recalled_keys(hit for recall in recalls for hit in recall.hits)


def _context_text(session: Session) -> str:
    """What the model already sees beside the messages."""
    conversation = session.conversation
    sections = conversation.context.sections if conversation.context else ()
    summary = conversation.compression.summary if conversation.compression else ""
    files = (session.blobs.get(section.hash) for section in sections if section.kind != "hint")
    return "\n".join([*files, summary, *conversation.carried_instructions(), *conversation.pins])


def _unlisted_skills(
    session: Session, text: str, context_text: str, recently_recalled: frozenset[str]
) -> list[RecalledHit]:
    """Where there are more skills than the prompt lists, those of the rest that fit the message."""
    context, skills = session.conversation.context, session.workspace.skills
    unlisted = [
        skill
        for skill in (skills.for_model().values() if context and context.tools else ())
        if f"- {skill.name}: " not in context_text and skill.name not in recently_recalled
    ]
    now = session.workspace.clock().isoformat(timespec="seconds")
    hits = []
    for skill in skills.relevant(text, unlisted, 2):
        line = f"the skill {skill.name}: {one_line(skill.description, 200)}"
        hits.append(RecalledHit(skill.name, line, "skill", "skills", now))
    return hits
