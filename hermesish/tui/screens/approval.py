"""Asks whether a tool call may run."""

from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from hermesish.text import printable
from hermesish.tools.approval import ApprovalRequest
from hermesish.tui.render import coloured_diff, palette_of
from hermesish.tui.screens.dialogs import Dialog


class ApprovalDialog(Dialog[Literal["once", "session", "always", "no", "reason"]]):
    BINDINGS: ClassVar = [
        Binding("y,enter", "dismiss('once')"),
        Binding("s", "add_rule('session')"),
        Binding("a", "add_rule('always')"),
        Binding("n", "dismiss('reason')"),
        Binding("escape", "dismiss('no')"),
    ]

    def __init__(self, request: ApprovalRequest) -> None:
        super().__init__()
        self._request = request
        self.heading = f"Allow {request.tool}?"
        rule_keys = "" if request.warning else " · s this session · a always"
        self.key_help = f"y once{rule_keys} · n no, with a reason · Esc no"
        if rule_keys and request.rule_pattern:
            self.key_help += f"\ns and a cover {request.rule}"

    def body(self) -> ComposeResult:
        request, palette = self._request, palette_of(self)
        with VerticalScroll(classes="body"):
            yield Static(Text(printable(request.subject), "bold"))
            if request.warning:
                yield Static(Text(request.warning, palette.warning))
            if request.detail:
                yield Static(coloured_diff(request.detail, palette))

    def action_add_rule(self, duration: Literal["session", "always"]) -> None:
        if not self._request.warning:
            self.dismiss(duration)
