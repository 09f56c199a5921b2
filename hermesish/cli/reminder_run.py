"""`reminders run`. A timer starts it each minute, so it loads little until something is due."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from hermesish import paths
from hermesish.cli.output import print_result, warn
from hermesish.errors import UsageError
from hermesish.nlp.schedule_reader import read_schedule
from hermesish.nlp.schedules import Once, moment_of
from hermesish.reminders.agenda import Agenda
from hermesish.schema.events import local_now
from hermesish.store.markdown import MarkdownFiles

if TYPE_CHECKING:
    from hermesish.reminders.delivery import Channel, Notification
    from hermesish.workspace import Workspace

CHAT_FIRST_SECONDS = 3.0
"""An open chat looks each second, so it gets a reminder that comes due before the timer does."""

_DURING_JOBS_SECONDS = 30


def parse_now(text: str | None) -> datetime:
    if text is None:
        return local_now()
    with suppress(ValueError, OverflowError, OSError):
        if 1971 <= (given := datetime.fromisoformat(text.strip())).year < 2200:
            return given.astimezone() if given.tzinfo else moment_of(given, None)
    schedule = read_schedule(text, local_now()).schedule
    if not isinstance(schedule, Once):
        raise UsageError("--now takes one time, such as 2027-01-14T09:00.")
    return moment_of(schedule.at, schedule.zone)


def run_reminders(name: str | None, given: str | None, *, from_timer: bool, as_json: bool) -> int:
    """Returns the exit code, which is 1 if a delivery or a job failed."""
    now, agenda = parse_now(given), Agenda(MarkdownFiles(paths.workspace(name), warn))
    entries = agenda.entries(now)
    for problem in () if from_timer else agenda.problems:
        warn(problem)
    if not any(entry.due(now) or entry.unsent(now) for entry in entries):
        return 0
    if from_timer:
        time.sleep(CHAT_FIRST_SECONDS)

    from hermesish.cli.options import open_workspace

    run = _Run(open_workspace(name), now if given else None, from_timer, as_json)
    run.deliver()
    if any(entry.needs_run(now) for entry in entries):
        import asyncio

        asyncio.run(run.run_jobs())
    for problem in run.problems:
        warn(problem)
    return int(bool(run.problems))


class _Run:
    def __init__(
        self, workspace: "Workspace", now: datetime | None, from_timer: bool, as_json: bool
    ) -> None:
        from hermesish.reminders.channels import outside_channels

        self.problems: dict[str, None] = {}
        self._workspace = workspace
        self._now = now
        self._from_timer = from_timer
        self._as_json = as_json
        self._outside = outside_channels(workspace.settings.reminders.ntfy)

    def deliver(self) -> None:
        from hermesish.reminders.delivery import deliver

        workspace, now = self._workspace, self._now or local_now()
        # The system's log keeps a timer's output, where `forget` could not reach it.
        terminal = {} if self._from_timer else {"terminal": self._print}
        channels: Mapping[str, Channel] = self._outside or terminal
        result = deliver(workspace.reminders.agenda, workspace.logs, now, channels)
        for notification in result.delivered if self._outside and terminal else ():
            self._print(notification)
        self.problems |= {
            f"{text} It will be tried again.": None for text in result.failures.values()
        }

    async def run_jobs(self) -> None:
        """The timer starts no other run until this one ends, so it goes on delivering."""
        import asyncio

        from hermesish.agent.reminder_jobs import run_due_jobs

        jobs = asyncio.create_task(run_due_jobs(self._workspace, self._now or local_now()))
        while not jobs.done():
            await asyncio.wait([jobs], timeout=_DURING_JOBS_SECONDS)
            self.deliver()
        self.problems |= dict.fromkeys(jobs.result())

    def _print(self, notification: "Notification") -> None:
        due = notification.due
        record = {"text": notification.text, "due": due.time.isoformat(), "count": due.count}
        session = {"session": due.session} if due.session else {}
        print_result(self._as_json, record | session, str(notification))
