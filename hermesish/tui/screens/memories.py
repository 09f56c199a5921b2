"""The memory screen: browse and filter, then correct, pin or forget."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from rich.text import Text
from textual.binding import Binding, BindingType

from hermesish.memory import formatting
from hermesish.nlp.tokenizer import normalize
from hermesish.schema.results import Memory
from hermesish.text import printable
from hermesish.tui.screens.dialogs import Picker
from hermesish.workspace import Workspace

_MOST_ROWS = 300

ActionName = Literal["correct", "pin", "forget"]


@dataclass(frozen=True)
class MemoryAction:
    memory: Memory
    action: ActionName = "correct"


class MemoryScreen(Picker[MemoryAction]):
    heading = "Memories"
    placeholder = "Filter by words, a /namespace, an emotion or a scene"
    keys = "Enter correct · Ctrl+P pin or release · Ctrl+X forget · Esc back"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+p", "wish('pin')", priority=True),
        Binding("ctrl+x", "wish('forget')", priority=True),
    ]

    def __init__(self, workspace: Workspace, memories: Sequence[Memory], text: str) -> None:
        super().__init__(text)
        self._workspace = workspace
        self._memories = sorted(memories, key=lambda it: not it.pinned)

    async def find(self, text: str) -> Sequence[tuple[Text, MemoryAction]]:
        wanted = normalize(text).split()
        found = [it for it in self._memories if all(word in _searched(it) for word in wanted)]
        return [
            (Text(printable(formatting.memory_line(it))), MemoryAction(it))
            for it in found[:_MOST_ROWS]
        ]

    async def describe(self, value: MemoryAction) -> Text:
        memory = await asyncio.to_thread(self._workspace.memory, value.memory.id)
        details = printable("\n".join(formatting.memory_details(memory)))
        return Text.assemble(printable(memory.text[:300]), "\n", (details, "dim"))

    def action_wish(self, action: ActionName) -> None:
        if wish := self.highlighted:
            self.dismiss(MemoryAction(wish.memory, action))


def _searched(memory: Memory) -> str:
    tags = memory.tags
    parts = (memory.text, memory.namespace, tags.dominant or "", *tags.scenes, *memory.entities)
    return normalize(" ".join([*parts, "pinned" * memory.pinned]))
