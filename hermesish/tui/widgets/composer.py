"""The input box, with several lines, history and completion."""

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
        hint = "Message, /command, !shell or @file"
        super().__init__(soft_wrap=True, highlight_cursor_line=False, placeholder=hint)
        self.cursor_blink = False
        self.input_history: list[str] = []
        """Earlier inputs, the latest first."""
        self._menu = menu
        self._agent = agent
        self.typed_at = 0.0
        self._completions: list[Completion] = []
        self._history_index = -1
        self._draft = ""

    def restore(self, text: str) -> None:
        """Put text back, before whatever has been typed since."""
        self._set_text("\n".join(filter(None, (text, self.text))))

    def close_menu(self) -> bool:
        was_open = bool(self._completions)
        self._show_completions([])
        return was_open

    def accept(self, index: int) -> None:
        choice, (row, column) = self._completions[index], self.cursor_location
        self.replace(choice.text, (row, column - choice.replaces), (row, column))
        self._update_completions()

    async def _on_key(self, event: events.Key) -> None:
        # Not bindings: those would run only after the keys that were typed next.
        self.typed_at = time.monotonic() if event.key != "enter" else 0
        if self._handle_key(event.key):
            event.stop()
            event.prevent_default()

    def _handle_key(self, key: str) -> bool:
        if key in ("enter", "tab") and self._completions:
            self._update_completions()  # The menu may be a few keys behind.
        if key in _NEWLINE_KEYS:
            self._insert_text("\n")
        elif key == "enter":
            self._handle_enter()
        elif key == "tab":
            self._update_completions()
            if self._completions:
                self.accept(self._menu.highlighted or 0)
        elif key in ("up", "down") and self._completions:
            (self._menu.action_cursor_up if key == "up" else self._menu.action_cursor_down)()
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._step_history(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._step_history(-1)
        else:
            return False
        return True

    def _handle_enter(self) -> None:
        if self._completions:
            choice = self._completions[self._menu.highlighted or 0]
            is_command = self.text.startswith("/") and choice.replaces == len(self.text)
            if is_command or self._menu.highlighted:
                self.accept(self._menu.highlighted or 0)
                # A file, or a command that needs its argument, leaves more to type.
                if not is_command or choice.label.partition(" ")[2][:1].isalpha():
                    return
        if (text := self.text).strip():
            self.input_history = list(dict.fromkeys([text, *self.input_history]))
            self._history_index = -1
            self._set_text("")
            self.post_message(self.Submitted(text))

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        # Terminals paste line ends as CR.
        self._insert_text(text := re.sub("\r\n?", "\n", event.text))
        if "\n" in text.strip():  # Some input methods deliver a typed line as a paste.
            self._agent.pasted.append(_without_escapes(text).strip())

    def _insert_text(self, text: str) -> None:
        text = _without_escapes(text)
        edit = self.replace(text, *self.selection, maintain_selection_offset=False)
        self.move_cursor(edit.end_location)

    def _step_history(self, step: int) -> None:
        if -1 <= self._history_index + step < len(self.input_history):
            if self._history_index == -1:
                self._draft = self.text
            self._history_index += step
            self._set_text([self._draft, *self.input_history][self._history_index + 1])

    def _set_text(self, text: str) -> None:
        with self.prevent(TextArea.Changed):
            self.replace(_without_escapes(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)
        self.close_menu()

    def on_text_area_changed(self) -> None:
        self._update_completions()

    def _update_completions(self) -> None:
        row, column = self.cursor_location
        self._show_completions(completions(self.text, self.document[row][:column], self._agent))

    def _show_completions(self, choices: list[Completion]) -> None:
        if choices != self._completions:
            self._completions = choices
            self._menu.set_options(
                Text.assemble(f"{completion.label:<22}", (completion.detail, "dim"), no_wrap=True)
                for completion in choices
            )
            self._menu.highlighted = 0 if choices else None
            self._menu.display = bool(choices)


def _without_escapes(text: str) -> str:
    """TextArea would pass an escape sequence on to the terminal."""
    return printable(_COLOUR_CODE.sub("", text))
