"""The input box, with several lines, history and completion."""

import os
import re
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widgets import OptionList, TextArea
from textual.worker import WorkType

from hermesish.agent import Agent
from hermesish.commands.desktop import picture_in_clipboard
from hermesish.errors import HermesishError
from hermesish.pdf import is_pdf
from hermesish.pictures import is_picture
from hermesish.text import COLOUR_CODE, printable
from hermesish.threads import in_daemon_thread
from hermesish.tui.completion import Completion, FileCompleter, command_completions, typed_path

_NEWLINE_KEYS = ("ctrl+j", "shift+enter", "alt+enter")
_FIRST_WAIT_SECONDS, _LISTING_WAIT_SECONDS = 0.2, 2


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
        self._files = FileCompleter(agent.folder)
        self._menu_path: str | None = None
        """What the files in the menu were found for."""
        self._history_index = -1
        self._draft = ""

    def restore(self, text: str) -> None:
        """Put text back, before whatever has been typed since."""
        self._set_text("\n".join(filter(None, (text, self.text))))

    def close_menu(self) -> bool:
        was_open = bool(self._completions)
        self.workers.cancel_group(self, "files")
        self._show_completions([])
        return was_open

    def accept(self, index: int) -> None:
        choice, (row, column) = self._completions[index], self.cursor_location
        typed = self._path_at_cursor()  # The menu may be a few keys behind.
        start = column - (choice.replaces if typed is None else len(typed))
        self.replace(choice.text, (row, max(0, start)), (row, column))
        self.close_menu()
        self._update_completions()

    async def _on_key(self, event: events.Key) -> None:
        # Not bindings: those would run only after the keys that were typed next.
        self.typed_at = time.monotonic() if event.key != "enter" else 0
        if event.key == "tab" and (typed := self._path_at_cursor()) not in (None, self._menu_path):
            await self._find_files(typed or "", _LISTING_WAIT_SECONDS)
        if self._handle_key(event.key):
            event.stop()
            event.prevent_default()

    def _handle_key(self, key: str) -> bool:
        if key == "tab" or (key == "enter" and self._completions):
            self._update_completions()  # The menu may be a few keys behind.
        if key in _NEWLINE_KEYS:
            self._insert_text("\n")
        elif key == "enter":
            self._handle_enter()
        elif key == "tab":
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
            typed = self._path_at_cursor()
            is_partial_path = typed and typed == self._menu_path and not self._files.exists(typed)
            if is_command or is_partial_path or self._menu.highlighted:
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
        if not event.text:  # What a terminal pastes for a picture.
            self.action_paste()
            return
        if (path := _dropped_file(event.text)) and self._before_cursor()[:1] not in ("!", "/"):
            self._insert_mention(f'"{path}"')
            return
        # Terminals paste line ends as CR.
        self._insert_text(text := re.sub("\r\n?", "\n", event.text))
        if "\n" in text.strip():  # Some input methods deliver a typed line as a paste.
            self._agent.rule_offer.pasted.append(_without_escapes(text).strip())

    def action_paste(self) -> None:
        self.run_worker(self._paste_picture())

    async def _paste_picture(self) -> None:
        try:
            picture = await in_daemon_thread(picture_in_clipboard)
        except HermesishError as error:
            picture = None
            if not self.app.clipboard:
                self.notify(str(error), severity="warning", markup=False)
        if picture is None:
            super().action_paste()
            return
        pictures = self._agent.pasted_pictures
        pictures[name := f"pasted-{len(pictures) + 1}.{picture.format}"] = picture
        self._insert_mention(name)

    def _insert_mention(self, name: str) -> None:
        self._insert_text(f"{' ' * bool(self._before_cursor()[-1:].strip())}@{name} ")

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

    def _before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    def _path_at_cursor(self) -> str | None:
        return typed_path(self._before_cursor())

    def _update_completions(self) -> None:
        if (typed := self._path_at_cursor()) is None:
            self.workers.cancel_group(self, "files")
            self._show_completions(
                command_completions(self.text, self._before_cursor(), self._agent)
            )
        elif typed != self._menu_path:
            follow: WorkType[None] = partial(self._follow_files, typed)
            self.run_worker(follow, group="files", exclusive=True)

    async def _follow_files(self, typed: str) -> None:
        """Where listing is slow, show what is known first."""
        if not await self._find_files(typed, _FIRST_WAIT_SECONDS):
            await self._find_files(typed, None)

    async def _find_files(self, typed: str, seconds: float | None) -> bool:
        """False if the project was still being listed after this long."""
        if self._menu_path is None:
            self._files.list_again()
        is_listed = await self._files.wait_for_listing(seconds)
        self._show_completions(await self._files.completions(typed), typed)
        return is_listed

    def _show_completions(self, choices: list[Completion], path: str | None = None) -> None:
        self._menu_path = path
        if choices != self._completions:
            self._completions = choices
            self._menu.set_options(
                Text.assemble(_padded(choice.label), (choice.detail, "dim"), no_wrap=True)
                for choice in choices
            )
            self._menu.highlighted = 0 if choices else None
            self._menu.display = bool(choices)


def _dropped_file(pasted: str) -> str | None:
    """A terminal pastes the path of a file that is dropped on it, quoted as for a shell."""
    if len(pasted) > 1000:
        return None
    unquoted = pasted.strip().strip("'\"")
    for path in map(Path, (unquoted, re.sub(r"\\(.)", r"\1", unquoted))):
        if path.is_absolute() and (is_picture(path) or is_pdf(path)) and os.path.isfile(path):  # noqa: PTH113
            return str(path)
    return None


def _padded(label: str) -> str:
    return label + " " * max(2, 26 - cell_len(label))


def _without_escapes(text: str) -> str:
    """TextArea would pass an escape sequence on to the terminal."""
    return printable(COLOUR_CODE.sub("", text))
