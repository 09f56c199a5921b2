"""The side panel: the session's title, the core files with their sizes, and the pins."""

from collections.abc import Mapping

from rich.text import Text
from textual.widgets import Static

from hermesish.agent import Agent
from hermesish.controller import ChatStatus
from hermesish.text import one_line, printable
from hermesish.tui.render import palette_of

_PREVIEW_LINES = 3


class SidePanel(Static):
    def show(self, status: ChatStatus, files: Mapping[str, str], agent: Agent) -> None:
        tokens = status.usage.layout.section_tokens if status.usage else {}
        settings = agent.settings
        palette = palette_of(self)
        limits = {"USER.md": settings.memory.user_limit, "MEMORY.md": settings.memory.memory_limit}
        lines = [Text(printable(status.title or "New session"), "bold")]
        for name, text in files.items():
            limit = limits.get(name)
            size = f"{len(text):,}{f' / {limit:,}' if limit else ''} chars"
            size += f", {tokens[name]:,} tok" if name in tokens else ""
            is_over_limit = limit is not None and len(text) > limit
            lines += [Text(), Text(name, f"bold {palette.accent}")]
            lines.append(Text(size, palette.warning if is_over_limit else palette.quiet))
            body = [line for line in text.split("\n") if line.strip() and line[0] != "#"]
            lines += [Text(printable(one_line(line, 80))) for line in body[-_PREVIEW_LINES:]]
        if pins := agent.workspace.pins(agent.session.location.project).values():
            lines += [Text(), Text("Pins", f"bold {palette.accent}")]
            lines += [Text(printable(one_line(text, 80))) for text in pins]
        self.update(Text("\n", no_wrap=True, overflow="ellipsis").join(lines))
