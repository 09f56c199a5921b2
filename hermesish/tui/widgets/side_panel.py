"""The side panel: what fills the context, and what is being remembered."""

import heapq
from collections.abc import Iterator, Mapping

from rich.text import Text
from textual.widgets import Static

from hermesish.agent import Agent
from hermesish.agent.session import ContextUsage
from hermesish.controller import ChatStatus
from hermesish.text import one_line, printable
from hermesish.tui.palette import Palette, palette_of
from hermesish.tui.widgets.status import abbreviate

_WIDTH = 30
_NOTE_LINES, _MEMORIES = 2, 4


class SidePanel(Static):
    _memories_at_start: frozenset[str] | None = None

    def show(self, status: ChatStatus, files: Mapping[str, str], agent: Agent) -> None:
        palette = palette_of(self)
        if self._memories_at_start is None:
            self._memories_at_start = frozenset(agent.workspace.long_term.memory_state.memories)
        sections = [
            [Text(printable(status.title or "New session"), "bold")],
            list(_context(status.usage, agent, palette)) if status.usage else [],
            list(_pins(agent, palette)),
            list(_memories(agent, self._memories_at_start, palette)),
            list(_notes(files, agent, palette)),
        ]
        blocks = (Text("\n").join(lines) for lines in sections if lines)
        self.update(Text("\n\n", no_wrap=True, overflow="ellipsis").join(blocks), layout=False)


def _row(left: Text, right: Text) -> Text:
    gap = " " * max(1, _WIDTH - left.cell_len - right.cell_len)
    return Text.assemble(left, gap, right)


def _item(text: str) -> Text:
    return Text(printable(one_line(text, 80)))


def _context_parts(usage: ContextUsage, agent: Agent) -> dict[str, int]:
    """In the provider's tokens."""
    layout, conversation = usage.layout, agent.conversation
    results = (message.id for message in conversation.in_context() if message.role == "tool")
    notes = (size for name, size in layout.section_tokens.items() if name.endswith(".md"))
    parts = {"Prompt and tools": 0, "Notes and rules": sum(notes)}
    parts["Prompt and tools"] = layout.fixed_tokens - parts["Notes and rules"]
    parts["Summary"] = layout.summary_tokens + layout.instruction_tokens
    parts["Tool output"] = sum(layout.message_tokens.get(id, 0) for id in results)
    parts["Messages"] = max(0, layout.total_tokens - sum(parts.values()))
    scale = usage.tokens / max(1, layout.total_tokens)
    return {name: round(size * scale) for name, size in parts.items()}


def _context(usage: ContextUsage, agent: Agent, palette: Palette) -> Iterator[Text]:
    size = f"{abbreviate(usage.tokens)} of {abbreviate(usage.window)}"
    yield _row(Text("Context", f"bold {palette.accent}"), Text(size, palette.quiet))
    colours = (palette.quiet, palette.memory, palette.warning, palette.code, palette.accent)
    parts = _context_parts(usage, agent)
    for (name, tokens), colour in zip(parts.items(), colours, strict=True):
        if tokens:
            bar = "━" * max(1, round(7 * tokens / max(parts.values())))
            label = Text.assemble(f"{name:<17}", (bar, colour))
            yield _row(label, Text(abbreviate(tokens), palette.quiet))


def _pins(agent: Agent, palette: Palette) -> Iterator[Text]:
    if pins := agent.workspace.pins(agent.session.location.project).values():
        yield Text("Pins", f"bold {palette.memory}")
        yield from (_item(f"- {text}") for text in pins)


def _memories(agent: Agent, earlier: frozenset[str], palette: Palette) -> Iterator[Text]:
    """The latest. A plus marks those that were made since the chat opened."""
    memories = agent.workspace.long_term.memory_state.current()
    count = Text(f"{len(memories):,} · F4" if memories else "", palette.quiet)
    yield _row(Text("Memories", f"bold {palette.memory}"), count)
    for entry in heapq.nlargest(_MEMORIES, reversed(memories), key=lambda entry: entry.created_at):
        is_new = entry.id not in earlier
        yield Text.assemble(("+ ", palette.code) if is_new else "- ", _item(entry.stored.text))
    if not memories:
        yield Text("None yet. /remember adds one.", palette.quiet)


def _notes(files: Mapping[str, str], agent: Agent, palette: Palette) -> Iterator[Text]:
    """The two files that the assistant writes itself, which have a size limit."""
    settings = agent.settings.memory
    for name, limit in (("USER.md", settings.user_limit), ("MEMORY.md", settings.memory_limit)):
        text = files.get(name, "")
        if body := [line for line in text.split("\n") if line.strip() and line[0] != "#"]:
            colour = palette.warning if len(text) > limit else palette.quiet
            size = Text(f"{len(text):,} / {limit:,} chars", colour)
            yield _row(Text(name, f"bold {palette.memory}"), size)
            yield from map(_item, body[-_NOTE_LINES:])
