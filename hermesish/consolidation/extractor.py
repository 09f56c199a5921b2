"""Extracts long-term memories from a session, one batch of turns at a time.

The journal records the last message done (the cursor), so any process can resume the work.
"""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import takewhile, zip_longest

from msgspec.structs import replace

from hermesish.consolidation.budgeted_model import BudgetedModel, UnusableAnswer
from hermesish.consolidation.extraction_answer import ExtractionAnswer
from hermesish.consolidation.extraction_request import Batch, answer_schema, format_message, prompts
from hermesish.consolidation.known_memories import known_memories
from hermesish.consolidation.outside_text import replies_after_outside_text
from hermesish.consolidation.own_work import OwnMemories, explained_work, extract_own_work
from hermesish.context.conversation import Conversation, turn_starts
from hermesish.llm import tokens
from hermesish.llm.errors import ContextTooLong
from hermesish.nlp.rarity import content_words, total_rarity
from hermesish.prompts import prompt
from hermesish.schema.events import ERASED, Event, Message
from hermesish.schema.journal import DroppedMemory, StoredMemory
from hermesish.store.work.records import TurnRecord
from hermesish.text import mask_secrets, one_line
from hermesish.workspace import Workspace

_MAX_BATCH_TOKENS, _MAX_ANSWER_TOKENS = 6000, 3000
_MAX_TURNS = 20
_MAX_REPLY_CHARACTERS = 300
_MIN_CONTENT_RARITY = 8


def messages_after(events: Sequence[Event], cursors: Collection[str]) -> list[Message]:
    """A fork shares its ids with the original, so one cursor serves both."""
    messages = [event for event in events if isinstance(event, Message) and event.role != "tool"]
    done = (count for count, message in enumerate(messages, 1) if message.id in cursors)
    return messages[max(done, default=0) :]


def has_content(messages: Sequence[Message]) -> bool:
    """Whether the user said more than small talk, so that a model call is worthwhile."""
    text = " ".join(message.text[:500] for message in messages if message.role == "user")
    return total_rarity(content_words(text[:5000])) >= _MIN_CONTENT_RARITY


class Extractor:
    def __init__(self, model: BudgetedModel) -> None:
        self.added = 0
        self.dropped: list[DroppedMemory] = []
        self._model = model
        self._workspace = model.workspace
        self._long_term = model.workspace.long_term
        self._batch_tokens = min(_MAX_BATCH_TOKENS, model.info.window // 4)

    async def run(self, session: str) -> None:
        """A batch that gives no usable answer is halved, down to one turn.

        That turn is skipped only once the next has shown that the model works. Otherwise this
        raises UnusableAnswer, and the cursor stays before the turn.
        """
        erase_count = self._long_term.erase_count
        events = await asyncio.to_thread(self._workspace.logs.read, session)
        conversation = Conversation(events)
        pending = messages_after(events, self._long_term.memory_state.extraction_cursors)
        outside_replies = await asyncio.to_thread(replies_after_outside_text, conversation)
        work = await asyncio.to_thread(explained_work, events)
        max_turns = _MAX_TURNS
        failed: tuple[Message, UnusableAnswer] | None = None
        while pending:
            project = conversation.projects[pending[0].id]
            messages = self._next_batch(_said_in(project, pending, conversation), max_turns)
            turns = [work[message.id] for message in messages if message.id in work]
            usable = self._shown(messages, conversation)
            try:
                if (kinds := _memory_kinds(self._workspace)) and has_content(usable):
                    known = await asyncio.to_thread(
                        known_memories,
                        self._workspace,
                        session,
                        usable,
                        self._batch_tokens,
                        project,
                    )
                    batch = Batch(session, usable, kinds, known, outside_replies, project)
                    await self._extract(batch, turns, messages[-1].id, erase_count)
                    if failed:
                        self._workspace.warn(
                            f"{failed[1]}, so the turn of {failed[0].created_at:%Y-%m-%d %H:%M} in "
                            f"session {session} gave no memories. Search and recall still find it."
                        )
                    failed = None
                elif not failed:
                    own = await self._own_work(session, turns)
                    with (
                        self._long_term.unless_erased_since(erase_count) if turns else nullcontext()
                    ):
                        ids = self._long_term.save(
                            own.drafts, upto=messages[-1].id, dropped=own.dropped
                        )
                    self._count(own.drafts, ids, own.dropped)
            except ContextTooLong:
                self._batch_tokens //= 2
                if self._batch_tokens < 100:
                    raise
                continue
            except UnusableAnswer as error:
                if (count := len(turn_starts(messages))) > 1:
                    max_turns = count // 2
                    continue
                if failed:
                    raise
                failed = (next(message for message in usable if message.role == "user"), error)
            del pending[: len(messages)]
        if failed:
            raise failed[1]

    def _next_batch(self, pending: Iterable[Message], max_turns: int) -> list[Message]:
        messages: list[Message] = []
        tokens_left = self._batch_tokens
        for message in pending:
            shortened = self._shortened(message)
            tokens_left -= tokens.count(format_message(shortened))
            max_turns -= message.starts_turn
            if messages and (tokens_left < 0 or max_turns < 0):
                break
            messages.append(shortened)
        return messages

    def _shortened(self, message: Message) -> Message:
        limit = self._batch_tokens if message.role == "user" else self._batch_tokens // 2
        return replace(message, text=tokens.head(mask_secrets(message.text), limit))

    def _shown(self, messages: Sequence[Message], conversation: Conversation) -> list[Message]:
        """A reply that the user answers is whole, since "the third one" may refer to it."""
        start = conversation.position(messages[0].id) or 0
        before = [said for said in conversation.messages[:start][-1:] if said.role == "assistant"]
        kept = [
            message
            for message in [*map(self._shortened, before), *messages]
            if conversation.position(message.id) is not None
            and message.text.strip() not in ("", ERASED)
        ]
        shown = []
        for message, following in zip_longest(kept, kept[1:]):
            if message.role == "user" or (following and following.role == "user"):
                shown.append(message)
            elif not _may_repeat_context(message, conversation):
                shown.append(replace(message, text=one_line(message.text, _MAX_REPLY_CHARACTERS)))
        return shown

    async def _extract(
        self, batch: Batch, turns: Sequence[TurnRecord], cursor: str, erase_count: int
    ) -> None:
        info = self._model.info
        items = await self._model.ask_for_objects(
            "extraction",
            *prompts(batch, is_local=info.single_slot, only_likely=info.extracts_anything),
            schema=answer_schema(
                batch, is_local=info.single_slot, only_likely=info.extracts_anything
            ),
            max_tokens=min(_MAX_ANSWER_TOKENS, info.window // 4),
            key="text",
        )
        answer = ExtractionAnswer(batch, items, self._long_term)
        own = await self._own_work(batch.session, turns)
        drafts, dropped = answer.drafts + own.drafts, answer.dropped + own.dropped
        with self._long_term.unless_erased_since(erase_count):
            ids = self._long_term.save(
                drafts, answer.repeats, cursor, dates=answer.dates, dropped=dropped
            )
        self._count(drafts, ids, dropped)

    async def _own_work(self, session: str, turns: Sequence[TurnRecord]) -> OwnMemories:
        is_on = self._workspace.settings.memory.facts
        return await extract_own_work(self._model, session, turns if is_on else [])

    def _count(
        self, drafts: Sequence[StoredMemory], ids: Sequence[str], dropped: Sequence[DroppedMemory]
    ) -> None:
        self.added += sum(draft.id == id for draft, id in zip(drafts, ids, strict=True))
        self.dropped += dropped


def _said_in(
    project: str | None, messages: Iterable[Message], conversation: Conversation
) -> Iterator[Message]:
    """A batch ends where the session moves to another project."""
    return takewhile(lambda message: conversation.projects[message.id] == project, messages)


def _may_repeat_context(reply: Message, conversation: Conversation) -> bool:
    """Whether it directly follows tool output or a recall."""
    position = conversation.position(reply.id)
    previous = conversation.messages[position - 1] if position else reply
    return previous.role == "tool" or previous.id in conversation.recalls


def _memory_kinds(workspace: Workspace) -> dict[str, str]:
    """The built-in kinds that are switched on, and the user's own from strategies/."""
    on = workspace.settings.memory
    enabled = {"facts": on.facts, "preferences": on.preferences, "summary": on.summaries}
    kinds = {name: prompt(f"extract-kind-{name}") for name in enabled if enabled[name]}
    for path in sorted(workspace.path.glob("strategies/*.md")):
        if text := " ".join(workspace.files.read(path).split()):
            kinds[path.stem.lower()] = tokens.head(text, 300)
    return kinds
