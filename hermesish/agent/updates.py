"""What an agent tells its front end as it works."""

from collections.abc import Callable
from dataclasses import dataclass

from hermesish.entries import Change
from hermesish.events import Event
from hermesish.llm.types import Activity, Delta, Notice


@dataclass(frozen=True)
class Switched:
    """Another session is open."""


@dataclass(frozen=True)
class Reloaded:
    """The session was read again, because something was erased."""


@dataclass(frozen=True)
class Output:
    """More of what a running command has written."""

    text: str


@dataclass(frozen=True)
class Changed:
    change: Change
    text: str
    diff: str


Update = Event | Changed | Output | Delta | Notice | Activity | Switched | Reloaded
"""An Event is told once it is in the log; the others are never stored."""

Listener = Callable[[Update], None]
