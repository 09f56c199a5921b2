"""Asks for an API key, and stays open until one works."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from hermesish.commands.frontend import KeyCheck
from hermesish.errors import HermesishError
from hermesish.text import printable

_ABOUT = (
    "It is checked with one tiny request, then kept in the system keyring or, "
    "where there is none, in a private file."
)


class KeyDialog(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)")]

    def __init__(self, owner_title: str, check: KeyCheck, pasted: str) -> None:
        super().__init__()
        self._owner_title = owner_title
        self._check = check
        self._pasted = pasted
        self._is_checking = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "API key"
            yield Static(printable(f"Paste your key for {self._owner_title}."), markup=False)
            yield Input(self._pasted, "It is not shown", password=True, compact=True)
            yield Static(_ABOUT, classes="outcome", markup=False)
            yield Static("Enter check the key · Esc back", classes="keys")

    def on_mount(self) -> None:
        self._start_check(self._pasted)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._start_check(event.value)

    def _start_check(self, text: str) -> None:
        if text.strip() and not self._is_checking:
            self._is_checking = True
            # The description would otherwise quote the arguments.
            self.run_worker(self._try(text), description="key check")

    async def _try(self, text: str) -> None:
        outcome = self.query_one(".outcome", Static)
        outcome.remove_class("failed").update("Checking the key…")
        try:
            key = await self._check(text)
        except HermesishError as error:
            again = "Paste another key, or press Enter to try this one again."
            outcome.add_class("failed").update(f"{printable(str(error))}\n{again}")
            self.query_one(Input).select_all()
        else:
            self.dismiss(key)
        finally:
            self._is_checking = False
