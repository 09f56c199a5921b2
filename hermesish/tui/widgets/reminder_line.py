"""The reminder that has just come due, with the keys that tick it off and snooze it."""

from rich.text import Text
from textual.widgets import Static

from hermesish.agent.updates import SessionSwitched
from hermesish.chat_reminders import ChatReminders
from hermesish.commands.reminder_actions import SNOOZE_MINUTES
from hermesish.context.transcript import TranscriptEntry
from hermesish.controller import ChatController, ChatEvent
from hermesish.reminders.delivery import Notification
from hermesish.text import one_line, printable
from hermesish.tui.widgets.transcript_view import TranscriptView

_KEYS = f"F7 done  F8 snooze {SNOOZE_MINUTES} min"


class ReminderLine(Static):
    """It stays above the composer, where a long reply cannot scroll it away."""

    DEFAULT_CSS = """
    ReminderLine { display: none; height: auto; padding: 0 1; color: $primary; }
    """

    def __init__(self, controller: ChatController, view: TranscriptView) -> None:
        super().__init__()
        self._view = view
        self._reminders = ChatReminders(controller, self._show, self._draw)
        controller.subscribe(self._handle)

    def on_mount(self) -> None:
        # After the session is drawn, which would clear a reminder off the transcript.
        self.call_after_refresh(self._reminders.start)

    async def on_unmount(self) -> None:
        await self._reminders.stop()

    def answer(self, *, snooze: bool) -> None:
        if self._reminders.shown:
            self._view.add(TranscriptEntry("quiet", self._reminders.answer(snooze=snooze)))

    def _handle(self, event: ChatEvent) -> None:
        if isinstance(event, SessionSwitched):  # As with -c, straight after the start.
            for notification in self._reminders.shown:
                self.call_later(self._view.add, TranscriptEntry("info", str(notification)))

    def _show(self, notification: Notification) -> None:
        self._view.add(TranscriptEntry("info", str(notification)))
        self.app.bell()

    def _draw(self) -> None:
        shown = self._reminders.shown
        self.display = bool(shown)
        if shown:
            text = printable(one_line(shown[-1].due.entry.reminder.text, 120))
            more = f" (and {len(shown) - 1} more)" if shown[1:] else ""
            self.update(Text.assemble((text, "bold"), f"{more}  {_KEYS}"))
