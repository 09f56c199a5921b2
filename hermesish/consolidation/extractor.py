"""Extraction: what is waiting is the log minus the cursor, so any process can finish it."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec

from hermesish.consolidation import extraction
from hermesish.consolidation.budgeted_model import BudgetedModel, UnusableAnswer
from hermesish.consolidation.extraction import Batch
from hermesish.context.conversation import Conversation
from hermesish.llm import tokens
from hermesish.llm.errors import ContextTooLong
from hermesish.memory.state import MemoryEntry
from hermesish.nlp.rarity import content_words, total_rarity
from hermesish.prompts import prompt
from hermesish.schema.events import ERASED, Event, Message
from hermesish.store.reader import SearchFilter
from hermesish.workspace import Workspace

_MOST_TOKENS = 6000
_ANSWER_TOKENS = 3000
_KNOWN = 15
_WORTH_A_CALL = 8


def messages_after(events: Sequence[Event], cursors: Collection[str]) -> list[Message]:
    """A fork shares its ids with the original, so one cursor serves both."""
    said = [it for it in events if isinstance(it, Message) and it.role != "tool"]
    start = max((at + 1 for at, it in enumerate(said) if it.id in cursors), default=0)
    return said[start:]


def strategies(workspace: Workspace) -> dict[str, str]:
    memory = workspace.settings.memory
    built_in = {
        "facts": memory.facts,
        "preferences": memory.preferences,
        "summary": memory.summaries,
    }
    found = {name: prompt(f"extract-kind-{name}") for name, on in built_in.items() if on}
    for path in sorted(workspace.path.glob("strategies/*.md")):
        if text := " ".join(workspace.files.read(path).split()):
            found[path.stem.lower()] = tokens.head(text, 300)
    return found


def has_substance(messages: Sequence[Message]) -> bool:
    said = " ".join(it.text[:500] for it in messages if it.role == "user")
    return total_rarity(content_words(said[:5000])) >= _WORTH_A_CALL


class Extractor:
    def __init__(self, background: BudgetedModel) -> None:
        self.added = 0
        self._background = background
        self._workspace = background.workspace
        self._memory = background.workspace.long_term
        self._room = min(_MOST_TOKENS, background.info.window // 4)

    async def run(self, session: str) -> None:
        """A batch that gives no usable answer is halved, down to one turn.

        Such a turn is passed over only once the next has shown that the model works. Otherwise
        this raises UnusableAnswer, and the cursor stays before the turn.
        """
        generation = self._memory.erase_count
        events = await asyncio.to_thread(self._workspace.logs.read, session)
        conversation = Conversation(events)
        waiting = messages_after(events, self._memory.memory_state.extraction_cursors)
        most_turns = len(waiting)
        failed: tuple[Message, UnusableAnswer] | None = None
        while waiting:
            taken = self._take(waiting, most_turns)
            usable = [it for it in taken if _is_material(it, conversation)]
            try:
                if strategies(self._workspace) and has_substance(usable):
                    await self._extract(session, usable, taken[-1].id, generation)
                    if failed:
                        self._warn_of_skipped_turn(session, *failed)
                    failed = None
                elif not failed:
                    self._memory.save([], upto=taken[-1].id)
            except ContextTooLong:
                self._room //= 2
                if self._room < 100:
                    raise
                continue
            except UnusableAnswer as error:
                if (turns := sum(message.role == "user" for message in taken)) > 1:
                    most_turns = turns // 2
                    continue
                if failed:
                    raise
                failed = (next(message for message in usable if message.role == "user"), error)
            del waiting[: len(taken)]
        if failed:
            raise failed[1]

    def _warn_of_skipped_turn(self, session: str, turn: Message, error: UnusableAnswer) -> None:
        self._workspace.warn(
            f"{error}, so the turn of {turn.created_at:%Y-%m-%d %H:%M} in session {session} "
            "gave no memories. Search and recall still find it."
        )

    def _take(self, waiting: Sequence[Message], most_turns: int) -> list[Message]:
        taken: list[Message] = []
        room = self._room
        for message in waiting:
            short = msgspec.structs.replace(message, text=tokens.head(message.text, self._room))
            room -= tokens.count(extraction.as_line(short))
            most_turns -= message.role == "user"
            if taken and (room < 0 or most_turns < 0):
                break
            taken.append(short)
        return taken

    async def _extract(
        self, session: str, messages: list[Message], upto: str, generation: int
    ) -> None:
        known = await asyncio.to_thread(self._related, session, messages)
        batch = Batch(session, messages, strategies(self._workspace), known)
        request = extraction.request(batch, min(_ANSWER_TOKENS, self._background.info.window // 4))
        items = await self._background.ask_for_objects("extraction", request, "text")
        found = list(extraction.checked(batch, items, self._memory))
        repeats = {draft.id: twin for draft, twin in found if twin}
        with self._memory.unless_erased_since(generation):
            ids = self._memory.save([draft for draft, _ in found], repeats, upto)
        self.added += sum(id == draft.id for id, (draft, _) in zip(ids, found, strict=True))

    def _related(self, session: str, messages: Sequence[Message]) -> list[MemoryEntry]:
        """The memories that the turns may repeat or contradict."""
        workspace, memory_state = self._workspace, self._memory.memory_state
        current = list(memory_state.current())
        own = [it for it in current if it.stored.namespace == f"/summaries/{session}"]
        others = [it for it in current if not it.stored.namespace.startswith("/summaries")]
        most = min(_KNOWN, self._room // 80)
        if len(others) > most:
            without = frozenset(memory_state.memories.keys() - {it.id for it in others})
            asks = (workspace.search_request(it.text) for it in messages if it.role == "user")
            hits = [
                hit
                for ask in asks
                for hit in workspace.retriever.search(
                    replace(ask, excluded_keys=without), 3, SearchFilter(kinds=("memory",))
                )
            ]
            ids = dict.fromkeys(hit.id for hit in sorted(hits, key=lambda it: -it.score))
            others = [memory_state.memories[id] for id in ids if id in memory_state.memories][:most]
        return own + others


def _is_material(message: Message, conversation: Conversation) -> bool:
    """Not what was undone, nor a reply that may only repeat a recall or a tool's output."""
    position = conversation.position(message.id)
    if position is None or message.text == ERASED or not message.text.strip():
        return False
    before = conversation.messages[position - 1] if position else message
    is_echo = before.role == "tool" or before.id in conversation.recalls
    return message.role == "user" or not is_echo
