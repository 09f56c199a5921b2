"""Where the user types: several lines, history and completion."""

import re
import time
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widgets import OptionList, TextArea

from hermesish.agent import Agent
from hermesish.text import printable
from hermesish.tui.completion import Completion, completions

_NEWLINE_KEYS = ("ctrl+j", "shift+enter", "alt+enter")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


class CompletionMenu(OptionList, can_focus=False):
    """The completions, above the composer, which keeps the focus."""


class Composer(TextArea):
    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, menu: CompletionMenu, agent: Agent) -> None:
        super().__init__(
            soft_wrap=True,
            highlight_cursor_line=False,
            placeholder="Message, /command, !shell or @file",
        )
        self.cursor_blink = False
        self.input_history: list[str] = []
        """What was sent before, the latest first."""
        self._menu = menu
        self._agent = agent
        self.typed_at = 0.0
        self._offered: list[Completion] = []
        self._recalled = -1
        self._draft = ""

    def restore(self, text: str) -> None:
        """Put text back, before whatever has been typed since."""
        self._set("\n".join(filter(None, (text, self.text))))

    def close_menu(self) -> bool:
        was_open = bool(self._offered)
        self._offer([])
        return was_open

    def accept(self, index: int) -> None:
        choice, (row, column) = self._offered[index], self.cursor_location
        self.replace(choice.text, (row, column - choice.replaces), (row, column))
        self._complete()

    async def _on_key(self, event: events.Key) -> None:
        # Here and not in bindings, which act later than the keys typed after them.
        self.typed_at = time.monotonic() if event.key != "enter" else 0
        if self._take(event.key):
            event.stop()
            event.prevent_default()

    def _take(self, key: str) -> bool:
        if key in ("enter", "tab") and self._offered:
            self._complete()  # The menu may be a few keys behind.
        if key in _NEWLINE_KEYS:
            self._type("\n")
        elif key == "enter":
            self._enter()
        elif key == "tab":
            self._complete()
            if self._offered:
                self.accept(self._menu.highlighted or 0)
        elif key in ("up", "down") and self._offered:
            (self._menu.action_cursor_up if key == "up" else self._menu.action_cursor_down)()
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(-1)
        else:
            return False
        return True

    def _enter(self) -> None:
        if self._offered:
            choice = self._offered[self._menu.highlighted or 0]
            is_command = self.text.startswith("/") and choice.replaces == len(self.text)
            if is_command or self._menu.highlighted:
                self.accept(self._menu.highlighted or 0)
                # A file, or a command that needs its argument, leaves more to type.
                if not is_command or choice.label.partition(" ")[2][:1].isalpha():
                    return
        if (text := self.text).strip():
            self.input_history = [
                text,
                *(earlier for earlier in self.input_history if earlier != text),
            ]
            self._recalled = -1
            self._set("")
            self.post_message(self.Submitted(text))

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        # Terminals paste line ends as CR.
        self._type(re.sub("\r\n?", "\n", event.text))

    def _type(self, text: str) -> None:
        result = self.replace(_showable(text), *self.selection, maintain_selection_offset=False)
        self.move_cursor(result.end_location)

    def _recall(self, step: int) -> None:
        if -1 <= self._recalled + step < len(self.input_history):
            if self._recalled == -1:
                self._draft = self.text
            self._recalled += step
            self._set(self.input_history[self._recalled] if self._recalled >= 0 else self._draft)

    def _set(self, text: str) -> None:
        with self.prevent(TextArea.Changed):
            self.replace(_showable(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)
        self.close_menu()

    def on_text_area_changed(self) -> None:
        self._complete()

    def _complete(self) -> None:
        row, column = self.cursor_location
        self._offer(completions(self.text, self.document[row][:column], self._agent))

    def _offer(self, offered: list[Completion]) -> None:
        if offered != self._offered:
            self._offered = offered
            self._menu.set_options(
                Text.assemble(f"{it.label:<22}", (it.detail, "dim"), no_wrap=True) for it in offered
            )
            self._menu.highlighted = 0 if offered else None
            self._menu.display = bool(offered)


def _showable(text: str) -> str:
    """TextArea would pass an escape sequence on to the terminal."""
    return printable(_COLOUR_CODE.sub("", text))
