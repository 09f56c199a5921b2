"""Extraction: what is waiting is the log minus the cursor, so any process can finish it."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec

from hermesish.agent.background import Background
from hermesish.context.conversation import Conversation
from hermesish.events import ERASED, Event, Message
from hermesish.llm import tokens
from hermesish.llm.errors import TooLong
from hermesish.llm.loose_json import objects_with
from hermesish.memory import extraction
from hermesish.memory.extraction import Batch
from hermesish.memory.ledger import Kept
from hermesish.memory.words import weight, words
from hermesish.prompts import prompt
from hermesish.store.reader import Scope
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
    found = {name: prompt(f"strategy-{name}") for name, on in built_in.items() if on}
    for path in sorted(workspace.path.glob("strategies/*.md")):
        if text := " ".join(workspace.files.read(path).split()):
            found[path.stem.lower()] = tokens.head(text, 300)
    return found


def has_substance(messages: Sequence[Message]) -> bool:
    said = " ".join(it.text[:500] for it in messages if it.role == "user")
    return weight(words(said[:5000])) >= _WORTH_A_CALL


class Extractor:
    def __init__(self, background: Background) -> None:
        self.added = 0
        self._background = background
        self._workspace = background.workspace
        self._memory = background.workspace.long_term
        self._room = min(_MOST_TOKENS, background.info.window // 4)

    async def run(self, session: str) -> None:
        generation = self._memory.generation
        events = await asyncio.to_thread(self._workspace.logs.read, session)
        conversation = Conversation(events)
        waiting = messages_after(events, self._memory.ledger.cursors)
        while waiting:
            taken = self._take(waiting)
            usable = [it for it in taken if _is_material(it, conversation)]
            try:
                await self._extract(session, usable, taken[-1].id, generation)
            except TooLong:
                self._room //= 2
                if self._room < 100:
                    raise
                continue
            del waiting[: len(taken)]

    def _take(self, waiting: Sequence[Message]) -> list[Message]:
        taken: list[Message] = []
        room = self._room
        for message in waiting:
            short = msgspec.structs.replace(message, text=tokens.head(message.text, self._room))
            room -= tokens.count(extraction.as_line(short))
            if taken and room < 0:
                break
            taken.append(short)
        return taken

    async def _extract(
        self, session: str, messages: list[Message], upto: str, generation: int
    ) -> None:
        kinds, info = strategies(self._workspace), self._background.info
        if not kinds or not has_substance(messages):
            self._memory.save([], upto=upto)
            return
        known = await asyncio.to_thread(self._related, session, messages)
        batch = Batch(session, messages, kinds, known)
        request = extraction.request(batch, min(_ANSWER_TOKENS, info.window // 4))
        items = None
        for _ in range(2):
            reply = await self._background.ask("extraction", request)
            if (items := objects_with("text", reply.text)) is not None:
                break
        else:
            self._workspace.warn(
                f"{info.name} did not answer in JSON, so some turns gave no memories. "
                "Search and recall still find them."
            )
        found = list(extraction.checked(batch, items or [], self._memory))
        repeats = {draft.id: twin for draft, twin in found if twin}
        with self._memory.unless_erased_since(generation):
            ids = self._memory.save([draft for draft, _ in found], repeats, upto)
        self.added += sum(id == draft.id for id, (draft, _) in zip(ids, found, strict=True))

    def _related(self, session: str, messages: Sequence[Message]) -> list[Kept]:
        """The memories that the turns may repeat or contradict."""
        workspace, ledger = self._workspace, self._memory.ledger
        current = list(ledger.current())
        own = [it for it in current if it.stored.namespace == f"/summaries/{session}"]
        others = [it for it in current if not it.stored.namespace.startswith("/summaries")]
        most = min(_KNOWN, self._room // 80)
        if len(others) > most:
            without = frozenset(ledger.memories.keys() - {it.id for it in others})
            asks = (workspace.ask(it.text) for it in messages if it.role == "user")
            hits = [
                hit
                for ask in asks
                for hit in workspace.finder.search(
                    replace(ask, without=without), 3, Scope(kinds=("memory",))
                )
            ]
            ids = dict.fromkeys(hit.id for hit in sorted(hits, key=lambda it: -it.score))
            others = [ledger.memories[id] for id in ids if id in ledger.memories][:most]
        return own + others


def _is_material(message: Message, conversation: Conversation) -> bool:
    """Not what was undone, nor a reply that may only repeat a recall or a tool's output."""
    position = conversation.position(message.id)
    if position is None or message.text == ERASED or not message.text.strip():
        return False
    before = conversation.messages[position - 1] if position else message
    is_echo = before.role == "tool" or before.id in conversation.recalls
    return message.role == "user" or not is_echo
