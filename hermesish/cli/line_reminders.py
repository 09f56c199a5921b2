"""Reminders in --plain and -p."""

import sys
from typing import Self

from hermesish.chat_reminders import ChatReminders
from hermesish.cli.line_frontend import LineFrontend
from hermesish.cli.output import warn, write_stderr
from hermesish.nlp.tokenizer import normalize
from hermesish.reminders.delivery import Notification


class LineReminders(ChatReminders):
    def __init__(self, frontend: LineFrontend, *, offers_keys: bool) -> None:
        super().__init__(frontend.controller, self._print)
        self._frontend = frontend
        self._offers_keys = offers_keys
        self._is_offered = False

    async def __aenter__(self) -> Self:
        self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    def take_key(self, line: str) -> bool:
        """Whether the line was d or z, straight after a reminder. Later it is a message."""
        key = normalize(line.strip())
        self._is_offered = self._is_offered and key in ("d", "z") and bool(self.shown)
        if self._is_offered:
            warn(self.answer(snooze=key == "z"))
        return self._is_offered

    def _print(self, notification: Notification) -> None:
        self._frontend.end_line()
        if sys.stderr.isatty():
            write_stderr("\a\n")
        warn(str(notification))
        self._is_offered = True
        if self._offers_keys:
            warn("A line with only d ticks it off, and z snoozes it.")
