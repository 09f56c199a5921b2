"""The memory screen: browse and filter, then correct, pin or forget."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding

from hermesish.memory import formatting
from hermesish.schema.results import Memory
from hermesish.text import printable
from hermesish.tui.screens.dialogs import MAX_ROWS, ActionPicker, matches_filter
from hermesish.workspace import Workspace


class MemoryScreen(ActionPicker[Memory]):
    heading = "Memories"
    placeholder = "Filter by words, a /namespace, an emotion or a scene"
    key_help = "Enter correct · Ctrl+P pin or unpin · Ctrl+X forget · Esc back"
    BINDINGS: ClassVar = [
        Binding("ctrl+p", "choose('pin')", priority=True),
        Binding("ctrl+x", "choose('forget')", priority=True),
    ]

    def __init__(self, workspace: Workspace, memories: Sequence[Memory], text: str) -> None:
        super().__init__(text)
        self._workspace = workspace
        self._memories = sorted(memories, key=lambda memory: not memory.pinned)

    async def find(self, text: str) -> Sequence[tuple[Text, tuple[str, Memory]]]:
        found = [memory for memory in self._memories if matches_filter(text, *_fields(memory))]
        return [
            (Text(printable(formatting.memory_line(memory))), ("correct", memory))
            for memory in found[:MAX_ROWS]
        ]

    async def describe(self, value: tuple[str, Memory]) -> Text:
        memory = await asyncio.to_thread(self._workspace.memory, value[1].id)
        details = printable("\n".join(formatting.memory_details(memory)))
        return Text.assemble(printable(memory.text[:300]), "\n", (details, "dim"))


def _fields(memory: Memory) -> list[str]:
    tags = [memory.tags.dominant or "", *memory.tags.scenes, "pinned" * memory.pinned]
    return [memory.text, memory.namespace, *memory.entities, *tags]
