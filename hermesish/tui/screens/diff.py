"""What a turn changed in files."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import RichLog

from hermesish.checkpoints.report import TurnDiff
from hermesish.text import printable
from hermesish.tui.render import coloured_diff, palette_of
from hermesish.tui.screens.dialogs import Dialog

_LINES_PER_STEP = 100


class DiffScreen(Dialog[None]):
    DEFAULT_CSS = """
    DiffScreen > Vertical.dialog { width: 100%; max-width: 100%; height: 100%; }
    DiffScreen RichLog, DiffScreen RichLog:focus {
        height: 1fr;
        overflow-x: hidden;
        scrollbar-size-vertical: 1;
        background-tint: transparent;
    }
    """
    BINDINGS: ClassVar = [
        Binding("q", "dismiss(None)"),
        Binding("n", "jump(1)"),
        Binding("p", "jump(-1)"),
    ]
    key_help = "↑↓ PgUp PgDn scroll · n next file · p previous file · Esc back"

    def __init__(self, diff: TurnDiff) -> None:
        super().__init__()
        self._diff = diff
        self._file_starts: list[int] = []

    def body(self) -> ComposeResult:
        yield RichLog(min_width=20, wrap=True, auto_scroll=False)

    def on_mount(self) -> None:
        self.call_after_refresh(lambda: self.run_worker(self._fill()))

    async def _fill(self) -> None:
        """A piece at a time, so that a long diff can be read and closed while it is laid out."""
        log, palette, diff = self.query_one(RichLog), palette_of(self), self._diff
        width = log.scrollable_content_region.width
        log.write(Text(printable(diff.title), "bold"), width)
        for note in diff.notes:
            log.write(Text(printable(note), palette.quiet), width)
        for file in diff.files:
            log.write("")
            self._file_starts.append(len(log.lines))
            log.write(Text(file.heading, "bold underline", overflow="fold"), width)
            lines = file.text.split("\n") if file.text else []
            for start in range(0, len(lines), _LINES_PER_STEP):
                piece = "\n".join(lines[start : start + _LINES_PER_STEP])
                log.write(coloured_diff(piece, palette), width)
                await asyncio.sleep(0)

    def action_jump(self, direction: int) -> None:
        log = self.query_one(RichLog)
        starts = [0, *self._file_starts[1:]][::direction]
        ahead = (start for start in starts if (start - log.scroll_y) * direction > 0)
        log.scroll_to(y=next(ahead, log.scroll_y), animate=False)
