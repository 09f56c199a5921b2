"""The lines that are typed at the terminal while --plain is answering."""

import os
import select
import sys
from collections.abc import Callable
from typing import Self

from hermesish.agent.steering import SteeringQueue
from hermesish.files import decode

_MAX_LINE_BYTES = 1 << 16


class TypeAhead(SteeringQueue):
    """The terminal holds each line until we look, so nothing competes with a question's answer.

    As from `readline`, a line ends in a newline, and an empty one is the end of input.
    """

    @classmethod
    def for_messages(cls, as_message: Callable[[str], str | None]) -> Self:
        return cls(as_message=lambda line: as_message(line.removesuffix("\n")))

    def peek(self) -> str | None:
        self.collect()
        return super().peek()

    def collect(self) -> None:
        """A pipe is left alone: in a script, each line is a turn of its own."""
        if os.name != "posix" or not sys.stdin.isatty():
            return
        while "" not in self.lines and select.select([0], [], [], 0)[0]:
            line = decode(os.read(0, _MAX_LINE_BYTES)).text
            if line.strip() or not line:
                self.lines.append(line)
