"""What an agent tells its front end as it works."""

from collections.abc import Callable
from dataclasses import dataclass

from hermesish.events import Event
from hermesish.llm.types import Activity, Delta, Notice


@dataclass(frozen=True)
class Switched:
    """Another session is open."""


@dataclass(frozen=True)
class Reloaded:
    """The session was read again, because something was erased."""


Update = Event | Delta | Notice | Activity | Switched | Reloaded
"""An Event is told once it is in the log; the others are never stored."""

Listener = Callable[[Update], None]
