"""Asking whether a tool may run, and the list of changes that were made."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from hermesish.memory.change_history import change_line
from hermesish.nlp.tokenizer import normalize
from hermesish.store.file_history import FileHistory, HistoryItem
from hermesish.text import printable
from hermesish.tools.approval import ApprovalRequest
from hermesish.tui.render import coloured_diff, palette_of
from hermesish.tui.screens.dialogs import Picker

_MOST_ROWS = 300


class ApprovalDialog(ModalScreen[Literal["once", "session", "always", "no", "reason"]]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,enter", "dismiss('once')"),
        Binding("s", "lasting('session')"),
        Binding("a", "lasting('always')"),
        Binding("n", "dismiss('reason')"),
        Binding("escape", "dismiss('no')"),
    ]

    def __init__(self, permission: ApprovalRequest) -> None:
        super().__init__()
        self._permission = permission

    def compose(self) -> ComposeResult:
        permission, palette = self._permission, palette_of(self)
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = f"Allow {permission.tool}?"
            with VerticalScroll(classes="body"):
                yield Static(Text(printable(permission.subject), "bold"))
                if permission.warning:
                    yield Static(Text(permission.warning, palette.warning))
                if permission.detail:
                    yield Static(coloured_diff(permission.detail, palette))
            lasting = "" if permission.warning else " · s this session · a always"
            covers = (
                f"\ns and a cover {permission.rule}" if permission.rule_pattern and lasting else ""
            )
            keys = f"y once{lasting} · n no, with a reason · Esc no{covers}"
            yield Static(printable(keys), classes="keys", markup=False)

    def action_lasting(self, choice: Literal["session", "always"]) -> None:
        if not self._permission.warning:
            self.dismiss(choice)


class HistoryScreen(Picker[tuple[str, str]]):
    """Gives a verb and the id of a change."""

    heading = "Changes"
    placeholder = "Filter by file or reason"
    keys = "Enter show · Ctrl+Z undo or decline · Ctrl+Y accept or redo · Esc back"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+z", "choose('undo')", priority=True),
        Binding("ctrl+y", "choose('accept')", priority=True),
    ]

    def __init__(self, versions: FileHistory, listed: Sequence[HistoryItem]) -> None:
        super().__init__()
        self._versions = versions
        self._listed = {it.change.id: it for it in reversed(listed)}

    async def find(self, text: str) -> Sequence[tuple[Text, tuple[str, str]]]:
        lines = ((id, change_line(it)) for id, it in self._listed.items())
        found = [(id, line) for id, line in lines if normalize(text) in normalize(line)][
            :_MOST_ROWS
        ]
        return [(Text(printable(line)), ("show", id)) for id, line in found]

    async def describe(self, value: tuple[str, str]) -> Text:
        diff = self._versions.diff_of(self._listed[value[1]].change)
        changed = [line for line in diff.split("\n") if line[:1] in "+-"][:20]
        return coloured_diff("\n".join(changed), palette_of(self))

    def action_choose(self, verb: str) -> None:
        if chosen := self.highlighted:
            self.dismiss((verb, chosen[1]))
