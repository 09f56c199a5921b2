"""Problems that the user should fix."""

from collections.abc import Callable


class WarningLog:
    """Passes each problem that the user should fix to a handler, once."""

    def __init__(self, handler: Callable[[str], object]) -> None:
        self.handler = handler
        self.reported: dict[str, None] = {}
        """In order, for a front end that starts after the workspace is opened."""

    def report(self, message: str) -> None:
        if message not in self.reported:
            self.reported[message] = None
            self.handler(message)
