"""What an agent tells its front end as it works."""

from collections.abc import Callable

from msgspec import Struct

from hermesish.agent.rule_offers import RuleOffer
from hermesish.llm.types import Activity, Delta, Notice
from hermesish.permissions.modes import Mode
from hermesish.schema.events import Event
from hermesish.schema.journal import FileChange


class SessionSwitched(Struct, frozen=True):
    """Another session is open."""


class SessionReloaded(Struct, frozen=True):
    """The session was read again, because something was erased."""


class CommandOutput(Struct, frozen=True):
    """More of what a running command has written."""

    text: str


class FileChanged(Struct, frozen=True):
    change: FileChange
    text: str
    diff: str

    @property
    def is_tool_edit(self) -> bool:
        """Such a change is shown with the result of its call."""
        return self.change.by == "tool"


class RuleOfferChanged(Struct, frozen=True):
    offer: RuleOffer | None


class ModeChanged(Struct, frozen=True):
    mode: Mode


SessionChange = SessionSwitched | SessionReloaded
Update = (
    Event
    | FileChanged
    | CommandOutput
    | Delta
    | Notice
    | Activity
    | SessionChange
    | RuleOfferChanged
    | ModeChanged
)
"""An Event is told once it is in the log, or held for it; the others are never stored."""

Listener = Callable[[Update], None]
