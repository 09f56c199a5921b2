"""What comes to mind at the user's message, before the model is asked."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from hermesish.agent.session import Session
from hermesish.context.conversation import Conversation
from hermesish.context.recall_lines import format_recalled_hits
from hermesish.llm.types import Notice
from hermesish.memory.long_term import ErasedMeanwhile
from hermesish.nlp import salience
from hermesish.nlp.rarity import content_words, total_rarity
from hermesish.retrieval.request import RECALLABLE, RecallOptions
from hermesish.schema.events import Message, Recall, RecalledHit
from hermesish.schema.results import Hit
from hermesish.store.reader import IndexReader
from hermesish.text import one_line, split_sentences
from hermesish.threads import in_daemon_thread

_LONGEST_WAIT = 10
_RESTING_TURNS = 5
_LATELY = 9
_SPEAKS_FOR_ITSELF = 16
_POINTS_BACK = re.compile(
    r"\b(?:that|it|this|those|them|the same)\b|[そあこ][れの]|例の|同じ", re.I
)


@dataclass(frozen=True)
class RecallResult:
    hits: list[Hit] = field(default_factory=list)
    lines: list[RecalledHit] = field(default_factory=list)


async def recall_for_message(session: Session, message: Message) -> list[Hit]:
    """Recall, and log what was found, so that it rides on this message."""
    settings, conversation = session.settings.recall, session.conversation
    is_due = settings.when == "turn" or message is conversation.messages[0]
    if not (settings.enabled and is_due) or message.id in conversation.recalls:
        return []
    try:
        async with asyncio.timeout(_LONGEST_WAIT):
            found = await find_recall(session, message.text, in_hand=message.id)
    except TimeoutError:
        session.emit(Notice("The index is still being built, so nothing was recalled this time."))
        return []
    if not found.lines:
        return found.hits
    with suppress(ErasedMeanwhile), session.unless_erased():
        session.unjudged = session.record(Recall(target=message.id, hits=tuple(found.lines)))
        return found.hits
    return []


async def find_recall(session: Session, text: str, in_hand: str = "") -> RecallResult:
    """What this text would bring up as the next message. Nothing is logged."""
    workspace, conversation = session.workspace, session.conversation
    window = conversation.window
    ask = workspace.search_request(_with_what_it_points_to(text, conversation, in_hand))
    ask = replace(ask, excluded_keys=conversation.visible_ids() | {in_hand})
    recall_options = replace(
        workspace.recall_options(),
        recently_recalled=_resting(conversation),
        context_text=_standing_text(session),
        recent_recalls=sum(
            it.id in conversation.recalls for it in conversation.messages[-_LATELY:]
        ),
        rng=session.chance,
    )

    def work() -> RecallResult:
        hits = workspace.retriever.recall(ask, RECALLABLE, recall_options)
        replies = workspace.index.read(
            lambda it: _replies(it, hits, ask.excluded_keys), fresh=False
        )
        return RecallResult(
            hits,
            format_recalled_hits(hits, replies, window) + _skills(session, text, recall_options),
        )

    return await in_daemon_thread(work)


def _with_what_it_points_to(text: str, conversation: Conversation, in_hand: str) -> str:
    if (
        len(text) > 200
        or not _POINTS_BACK.search(text)
        or total_rarity(content_words(text)) > _SPEAKS_FOR_ITSELF
    ):
        return text
    before = [it for it in conversation.in_context() if it.role == "user" and it.id != in_hand]
    subject = next((it.text for it in reversed(before[-2:]) if content_words(it.text[-300:])), "")
    return f"{subject[-300:]} {text}".strip()


def _resting(conversation: Conversation) -> frozenset[str]:
    """What is in the context from an earlier recall, or was until a moment ago."""
    asked = [it.id for it in conversation.messages[-4 * _RESTING_TURNS :] if it.role == "user"]
    lately = asked[-_RESTING_TURNS:] if conversation.compression else []
    targets = [*lately, *(it.id for it in conversation.in_context())]
    recalls = (conversation.recalls[id] for id in targets if id in conversation.recalls)
    return frozenset(hit.id for recall in recalls for hit in recall.hits)


def _standing_text(session: Session) -> str:
    conversation = session.conversation
    sections = conversation.context.sections if conversation.context else ()
    summary = conversation.compression.summary if conversation.compression else ""
    files = (session.blobs.get(section.hash) for section in sections if section.kind != "hint")
    return "\n".join([*files, summary, *conversation.carried_instructions(), *conversation.pins])


def _skills(session: Session, text: str, recall_options: RecallOptions) -> list[RecalledHit]:
    """Where there are more skills than the prompt lists, those of the rest that fit the message."""
    context, skills = session.conversation.context, session.workspace.skills
    unlisted = [
        it
        for it in (skills.for_model().values() if context and context.tools else ())
        if f"- {it.name}: " not in recall_options.context_text
        and it.name not in recall_options.recently_recalled
    ]
    now = session.workspace.clock().isoformat(timespec="seconds")
    return [
        RecalledHit(
            it.name, f"the skill {it.name}: {one_line(it.description, 200)}", "skill", "skills", now
        )
        for it in skills.relevant(text, unlisted, 2)
    ]


def _replies(reader: IndexReader, hits: list[Hit], visible: frozenset[str]) -> dict[str, str]:
    replies = {}
    for hit in hits:
        asks = hit.role == "user" and any(
            map(salience.is_question, split_sentences(hit.text[-300:]))
        )
        if asks and (row := reader.by_key(hit.id)):
            after = reader.around(row, 0, 4, RECALLABLE)[1:]
            if after and after[0].role == "assistant" and after[0].key not in visible:
                replies[hit.id] = after[0].text
    for id, reply in list(replies.items()):
        if any(hit.text.startswith(reply) for hit in hits):
            del replies[id]
    return replies
