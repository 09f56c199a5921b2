"""Asks for an API key, and stays open until one works."""

from textual.app import ComposeResult
from textual.widgets import Input, Static

from hermesish.commands.frontend import KeyCheck
from hermesish.errors import HermesishError
from hermesish.text import printable
from hermesish.tui.screens.dialogs import Dialog

_EXPLANATION = (
    "It is checked with one tiny request, then kept in the system keyring or, "
    "where there is none, in a private file."
)


class KeyDialog(Dialog[str | None]):
    heading = "API key"
    key_help = "Enter check the key · Esc back"

    def __init__(self, owner_title: str, check: KeyCheck, pasted: str) -> None:
        super().__init__()
        self._owner_title = owner_title
        self._check = check
        self._pasted = pasted
        self._is_checking = False

    def body(self) -> ComposeResult:
        yield Static(printable(f"Paste your key for {self._owner_title}."), markup=False)
        yield Input(self._pasted, "It is not shown", password=True, compact=True)
        yield Static(_EXPLANATION, classes="outcome", markup=False)

    def on_mount(self) -> None:
        self._start_check(self._pasted)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._start_check(event.value)

    def _start_check(self, text: str) -> None:
        if text.strip() and not self._is_checking:
            self._is_checking = True
            # The default description would contain the key.
            self.run_worker(self._run_check(text), description="key check")

    async def _run_check(self, text: str) -> None:
        outcome = self.query_one(".outcome", Static)
        outcome.remove_class("failed").update("Checking the key…")
        try:
            key = await self._check(text)
        except HermesishError as error:
            hint = "Paste another key, or press Enter to try this one again."
            outcome.add_class("failed").update(f"{printable(str(error))}\n{hint}")
            self.query_one(Input).select_all()
        else:
            self.dismiss(key)
        finally:
            self._is_checking = False
