"""The lines that the user enters while a turn runs."""

from collections import deque
from collections.abc import Callable

from msgspec import Struct, field


class SteeringQueue(Struct):
    """A turn takes messages from the front. What it leaves is for the queue's owner to send."""

    lines: deque[str] = field(default_factory=deque)
    as_message: Callable[[str], str | None] = str
    """The text that a line sends, or None for a command."""
    on_taken: Callable[[], None] = lambda: None

    def peek(self) -> str | None:
        """A message never overtakes a command: after /new, it is meant for the new session."""
        return self.as_message(self.lines[0]) if self.lines else None

    def take(self) -> None:
        self.lines.popleft()
        self.on_taken()
