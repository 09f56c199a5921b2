"""What an agent tells its front end as it works."""

from collections.abc import Callable
from dataclasses import dataclass

from hermesish.agent.rule_offers import RuleOffer
from hermesish.llm.types import Activity, Delta, Notice
from hermesish.permissions.modes import Mode
from hermesish.schema.events import Event
from hermesish.schema.journal import FileChange


@dataclass(frozen=True)
class SessionSwitched:
    """Another session is open."""


@dataclass(frozen=True)
class SessionReloaded:
    """The session was read again, because something was erased."""


@dataclass(frozen=True)
class CommandOutput:
    """More of what a running command has written."""

    text: str


@dataclass(frozen=True)
class FileChanged:
    change: FileChange
    text: str
    diff: str

    @property
    def is_tool_edit(self) -> bool:
        """Such a change is shown with the result of its call."""
        return self.change.by == "tool"


@dataclass(frozen=True)
class RuleOfferChanged:
    offer: RuleOffer | None


@dataclass(frozen=True)
class ModeChanged:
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
