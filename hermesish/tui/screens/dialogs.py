"""The base of all dialogs, two simple dialogs, and the base of all pickers."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.worker import WorkType

from hermesish.nlp.tokenizer import normalize
from hermesish.text import printable

T = TypeVar("T")
MAX_ROWS = 300


def matches_filter(typed: str, *fields: str) -> bool:
    """Whether each typed word occurs in one of the fields."""
    return all(word in normalize(" ".join(fields)) for word in normalize(typed).split())


class Dialog(ModalScreen[T]):
    """A frame with a heading, the subclass's `body`, and a line that explains the keys."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)")]
    heading = ""
    key_help = ""

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as frame:
            frame.border_title = self.heading
            yield from self.body()
            yield Static(printable(self.key_help), classes="keys", markup=False)


class ConfirmDialog(Dialog[bool]):
    BINDINGS: ClassVar = [Binding("y", "dismiss(True)"), Binding("escape,n", "dismiss(False)")]
    key_help = "y yes · n or Esc no"

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def body(self) -> ComposeResult:
        yield VerticalScroll(Static(printable(self._question), markup=False), classes="body")


class TextInputDialog(Dialog[str | None]):
    key_help = "Enter done · Esc back"

    def __init__(self, heading: str, text: str = "") -> None:
        super().__init__()
        self.heading = heading
        self._text = text

    def body(self) -> ComposeResult:
        yield Input(printable(self._text), select_on_focus=False, compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class _UnfocusedList(OptionList, can_focus=False):
    """Leaves the focus in the text box."""


class Picker(Dialog[T | None]):
    """A text box that filters a list. Subclasses provide the rows, and a row's details."""

    BINDINGS: ClassVar = [
        Binding("up", "move('cursor_up')"),
        Binding("down", "move('cursor_down')"),
        Binding("pageup", "move('page_up')"),
        Binding("pagedown", "move('page_down')"),
    ]
    placeholder = ""
    key_help = "↑↓ move · Enter choose · Esc back"
    no_match_message = "Nothing matches."
    no_default_reason = ""
    """If set, no row starts highlighted, and this says why."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self._text = text
        self._listed_text: str | None = None
        self._values: list[T] = []

    async def find(self, text: str) -> Sequence[tuple[Text, T]]:
        return []

    async def describe(self, value: T) -> Text:
        return Text()

    def body(self) -> ComposeResult:
        yield Input(self._text, self.placeholder, select_on_focus=False, compact=True)
        yield _UnfocusedList(compact=True)
        yield Static(classes="detail")

    def on_mount(self) -> None:
        self.query_one(Input).cursor_blink = False
        self.run_worker(self._update_list(self._text), exclusive=True)

    def on_input_changed(self, event: Input.Changed) -> None:
        self.run_worker(self._update_list(event.value), exclusive=True)

    async def _update_list(self, text: str) -> None:
        rows = await self.find(text.strip())
        self._listed_text, self._values = text, [value for _, value in rows]
        self.workers.cancel_group(self, "detail")
        options = self.query_one(OptionList)
        options.set_options(label for label, _ in rows)
        options.highlighted = 0 if rows and not self.no_default_reason else None
        if self.no_default_reason:
            self.query_one(".detail", Static).update(self.no_default_reason)
        elif not rows:
            self.query_one(".detail", Static).update(self.no_match_message if text.strip() else "")

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index < len(self._values):
            # In a worker, so that a slow preview does not hold up the next key.
            show: WorkType[None] = partial(self._show_detail, self._values[event.option_index])
            self.run_worker(show, group="detail", exclusive=True)

    async def _show_detail(self, value: T) -> None:
        detail = await self.describe(value)
        self.query_one(".detail", Static).update(detail)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.dismiss(self._values[event.option_index])

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._listed_text != event.value:  # Enter was pressed before the list was updated.
            await self._update_list(event.value)
        self.query_one(OptionList).action_select()

    def action_move(self, action: str) -> None:
        getattr(self.query_one(OptionList), f"action_{action}")()


class ActionPicker(Picker[tuple[str, T]]):
    """Returns an action and an item. Enter takes the row's own action; other keys name theirs."""

    def action_choose(self, action: str) -> None:
        if (index := self.query_one(OptionList).highlighted) is not None:
            self.dismiss((action, self._values[index][1]))
