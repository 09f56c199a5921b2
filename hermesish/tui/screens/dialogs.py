"""A question, and the list with a text box that every picker is."""

from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from hermesish.text import printable

T = TypeVar("T")


class ConfirmDialog(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)"),
        Binding("escape,n", "dismiss(False)"),
    ]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            with VerticalScroll(classes="body"):
                yield Static(printable(self._question), markup=False)
            yield Static("y yes · n or Esc no", classes="keys")


class TextInputDialog(ModalScreen[str | None]):
    """Asks for one line of text."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)")]

    def __init__(self, heading: str, text: str = "") -> None:
        super().__init__()
        self._heading = heading
        self._text = text

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = self._heading
            yield Input(printable(self._text), select_on_focus=False, compact=True)
            yield Static("Enter done · Esc back", classes="keys")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class Picker(ModalScreen[T | None], Generic[T]):
    """Subclasses say what matches the text; the arrows move in the list while the user types."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(None)"),
        Binding("up", "move('cursor_up')"),
        Binding("down", "move('cursor_down')"),
        Binding("pageup", "move('page_up')"),
        Binding("pagedown", "move('page_down')"),
    ]
    heading = ""
    placeholder = ""
    keys = "↑↓ move · Enter choose · Esc back"
    nothing = "Nothing matches."
    no_default = ""
    """If set, no row starts highlighted, and this says why."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self._text = text
        self._shown_for: str | None = None
        self._values: list[T] = []

    @property
    def highlighted(self) -> T | None:
        at = self.query_one(OptionList).highlighted
        return None if at is None else self._values[at]

    async def find(self, text: str) -> Sequence[tuple[Text, T]]:
        return []

    async def describe(self, value: T) -> Text:
        return Text()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog picker") as dialog:
            dialog.border_title = self.heading
            yield Input(self._text, self.placeholder, select_on_focus=False, compact=True)
            options = OptionList(compact=True)
            options.can_focus = False
            yield options
            yield Static(classes="detail")
            yield Static(self.keys, classes="keys")

    def on_mount(self) -> None:
        self.query_one(Input).cursor_blink = False
        self.run_worker(self._list(self._text), exclusive=True)

    def on_input_changed(self, event: Input.Changed) -> None:
        self.run_worker(self._list(event.value), exclusive=True)

    async def _list(self, text: str) -> None:
        found = await self.find(text.strip())
        self._shown_for, self._values = text, [value for _, value in found]
        options = self.query_one(OptionList)
        options.set_options(label for label, _ in found)
        options.highlighted = 0 if found and not self.no_default else None
        if self.no_default:
            self.query_one(".detail", Static).update(self.no_default)
        elif not found:
            self.query_one(".detail", Static).update(self.nothing if text.strip() else "")

    async def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index < len(self._values):
            detail = await self.describe(self._values[event.option_index])
            self.query_one(".detail", Static).update(detail)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.dismiss(self._values[event.option_index])

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._shown_for != event.value:  # Enter came before the list did.
            await self._list(event.value)
        self.query_one(OptionList).action_select()

    def action_move(self, how: str) -> None:
        getattr(self.query_one(OptionList), f"action_{how}")()
