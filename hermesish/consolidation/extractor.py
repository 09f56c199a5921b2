"""Extracts long-term memories from a session, one batch of turns at a time.

The journal records the last message done (the cursor), so any process can resume the work.
"""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec

from hermesish.consolidation.budgeted_model import BudgetedModel, UnusableAnswer
from hermesish.consolidation.extraction_checks import Batch, supported_memories
from hermesish.context.conversation import Conversation, turn_starts
from hermesish.llm import tokens
from hermesish.llm.errors import ContextTooLong
from hermesish.llm.json_schema import NUMBER, TEXT, list_of, object_of, one_of
from hermesish.llm.types import Json
from hermesish.memory.state import MemoryEntry, is_summary
from hermesish.nlp.rarity import content_words, total_rarity
from hermesish.prompts import prompt
from hermesish.schema.events import ERASED, Event, Message
from hermesish.schema.results import EMOTIONS, SCENES
from hermesish.store.reader import SearchFilter
from hermesish.text import mask_secrets, one_line
from hermesish.workspace import Workspace

_MAX_BATCH_TOKENS, _MAX_ANSWER_TOKENS = 6000, 3000
_MAX_NEW_MEMORIES, _MAX_RELATED_MEMORIES = 12, 15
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
        max_turns = len(pending)
        failed: tuple[Message, UnusableAnswer] | None = None
        while pending:
            messages = self._next_batch(pending, max_turns)
            usable = [message for message in messages if _is_usable(message, conversation)]
            try:
                if (kinds := _memory_kinds(self._workspace)) and has_content(usable):
                    related = await asyncio.to_thread(self._related_memories, session, usable)
                    batch = Batch(session, usable, kinds, related)
                    await self._extract(batch, messages[-1].id, erase_count)
                    if failed:
                        self._workspace.warn(
                            f"{failed[1]}, so the turn of {failed[0].created_at:%Y-%m-%d %H:%M} in "
                            f"session {session} gave no memories. Search and recall still find it."
                        )
                    failed = None
                elif not failed:
                    self._long_term.save([], upto=messages[-1].id)
            except ContextTooLong:
                self._batch_tokens //= 2
                if self._batch_tokens < 100:
                    raise
                continue
            except UnusableAnswer as error:
                if (turns := len(turn_starts(messages))) > 1:
                    max_turns = turns // 2
                    continue
                if failed:
                    raise
                failed = (next(message for message in usable if message.role == "user"), error)
            del pending[: len(messages)]
        if failed:
            raise failed[1]

    def _next_batch(self, pending: Sequence[Message], max_turns: int) -> list[Message]:
        messages: list[Message] = []
        tokens_left = self._batch_tokens
        for message in pending:
            text = tokens.head(mask_secrets(message.text), self._batch_tokens)
            shortened = msgspec.structs.replace(message, text=text)
            tokens_left -= tokens.count(_format_message(shortened))
            max_turns -= message.role == "user"
            if messages and (tokens_left < 0 or max_turns < 0):
                break
            messages.append(shortened)
        return messages

    async def _extract(self, batch: Batch, cursor: str, erase_count: int) -> None:
        max_tokens = min(_MAX_ANSWER_TOKENS, self._model.info.window // 4)
        items = await self._model.ask_for_objects(
            "extraction", *_prompts(batch), schema=_schema(batch), max_tokens=max_tokens, key="text"
        )
        found = list(supported_memories(batch, items[: _MAX_NEW_MEMORIES + 1], self._long_term))
        drafts = [draft for draft, _ in found]
        repeats = {draft.id: repeated for draft, repeated in found if repeated}
        with self._long_term.unless_erased_since(erase_count):
            ids = self._long_term.save(drafts, repeats, cursor)
        self.added += sum(draft.id in ids for draft in drafts)

    def _related_memories(self, session: str, messages: Sequence[Message]) -> list[MemoryEntry]:
        """The session's summary, and the memories that the turns may repeat or contradict."""
        workspace, state = self._workspace, self._long_term.memory_state
        namespace = f"/summaries/{session}"
        summaries = [memory for memory in state.current() if memory.stored.namespace == namespace]
        others = [memory for memory in state.current() if not is_summary(memory.stored.namespace)]
        limit = min(_MAX_RELATED_MEMORIES, self._batch_tokens // 80)
        if len(others) > limit:
            excluded = frozenset(state.memories.keys() - {memory.id for memory in others})
            hits = []
            for message in (message for message in messages if message.role == "user"):
                request = replace(workspace.search_request(message.text), excluded_keys=excluded)
                hits += workspace.retriever.search(request, 3, SearchFilter(kinds=("memory",)))
            ids = dict.fromkeys(hit.id for hit in sorted(hits, key=lambda hit: -hit.score))
            others = [state.memories[id] for id in ids if id in state.memories][:limit]
        return summaries + others


def _is_usable(message: Message, conversation: Conversation) -> bool:
    """Not what was undone or erased, nor a reply that may only repeat a recall or tool output."""
    position = conversation.position(message.id)
    if position is None or message.text == ERASED or not message.text.strip():
        return False
    previous = conversation.messages[position - 1] if position else message
    may_repeat = previous.role == "tool" or previous.id in conversation.recalls
    return message.role == "user" or not may_repeat


def _memory_kinds(workspace: Workspace) -> dict[str, str]:
    """The built-in kinds that are switched on, and the user's own from strategies/."""
    on = workspace.settings.memory
    enabled = {"facts": on.facts, "preferences": on.preferences, "summary": on.summaries}
    kinds = {name: prompt(f"extract-kind-{name}") for name in enabled if enabled[name]}
    for path in sorted(workspace.path.glob("strategies/*.md")):
        if text := " ".join(workspace.files.read(path).split()):
            kinds[path.stem.lower()] = tokens.head(text, 300)
    return kinds


def _format_message(message: Message) -> str:
    text = mask_secrets(message.text)
    if message.role != "user":
        text = one_line(text, _MAX_REPLY_CHARACTERS)
    return f"[{message.created_at:%a %Y-%m-%d}] {message.role}: {text}"


def _prompts(batch: Batch) -> tuple[str, str]:
    """The system prompt and the user message."""
    kinds = "\n".join(f"- {name}: {text}" for name, text in batch.kinds.items())
    choices = {"kinds": kinds, "emotions": ", ".join(EMOTIONS), "scenes": ", ".join(SCENES)}
    system = prompt("extract-memories", most=_MAX_NEW_MEMORIES, **choices)
    known = "\n".join(
        f"{memory.id} ({memory.created_at:%Y-%m-%d}): {one_line(memory.stored.text, 400)}"
        for memory in batch.related_memories
    )
    turns = "\n".join(map(_format_message, batch.messages))
    return system, prompt("extract-memories-input", known=known, turns=turns)


def _schema(batch: Batch) -> Json:
    # With "none", because Gemini refuses an empty choice.
    related_id = one_of(["none", *(memory.id for memory in batch.related_memories)])
    memory = object_of(
        quote=TEXT,
        text=TEXT,
        kind=one_of(batch.kinds),
        project=TEXT,
        repeats=related_id,
        supersedes=related_id,
        emotions=list_of(object_of(name=one_of(EMOTIONS), level=NUMBER)),
        importance=NUMBER,
        urgency=NUMBER,
        scenes=list_of(one_of(SCENES)),
        entities=list_of(TEXT),
    )
    return object_of(memories=list_of(memory))
