"""Delivers reminders in an open chat, for the TUI and --plain."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from hermesish.agent.reminder_jobs import run_due_jobs
from hermesish.commands import reminder_actions
from hermesish.controller import ChatController, ChatEvent, InputFinished
from hermesish.errors import HermesishError
from hermesish.reminders.cues import cued_by
from hermesish.reminders.delivery import Notification, deliver
from hermesish.reminders.entry import CHAT, Entry
from hermesish.schema.events import Message
from hermesish.threads import in_daemon_thread

POLL_SECONDS = 1.0
AWAY_AFTER = timedelta(minutes=10)

_RETRY = timedelta(minutes=1)


class ChatReminders:
    def __init__(
        self,
        controller: ChatController,
        show: Callable[[Notification], None],
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self.shown: list[Notification] = []
        """Those that this chat has delivered, and that are neither done nor snoozed."""
        self._controller = controller
        self._agent = controller.agent
        self._workspace = controller.agent.workspace
        self._agenda = self._workspace.reminders.agenda
        self._show = show
        self._on_change = on_change
        self._cued: list[str] = []
        self._stamp: object = None
        """Of the files as they were last read. None if there was no REMINDERS.md."""
        self._next_check = self._last_input = self._last_try = datetime.fromtimestamp(0, UTC)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        controller.subscribe(self._observe)

    def start(self) -> None:
        """Deliver what was missed, and from now on what comes due. Cues need no start."""
        self._last_input = self._workspace.clock()
        self._check()
        self._tasks["poll"] = asyncio.create_task(self._poll())

    async def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def answer(self, *, snooze: bool) -> str:
        """Tick off or snooze the last one shown. Returns a line for the user."""
        self._last_input = self._workspace.clock()
        action = reminder_actions.snooze if snooze else reminder_actions.finish
        try:
            return action(self._workspace, self.shown[-1].due.entry)
        except HermesishError as error:
            return str(error)
        finally:
            self._check()

    def _observe(self, event: ChatEvent) -> None:
        """A cue is shown after the reply, which would scroll it away."""
        if isinstance(event, Message) and event.role == "user" and not self._agent.incognito:
            self._last_input = event.created_at
            if self._agenda.path.exists():
                with self._warning_on_failure():
                    cued = cued_by(event.text, self._agenda, event.created_at)
                    self._cued += [entry.id for entry in cued]
        elif isinstance(event, InputFinished) and self._cued:
            with self._warning_on_failure():
                self._deliver(self._workspace.clock(), self._cued)
            self._cued, self._stamp = [], ()

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            wait = self._next_check - self._workspace.clock()
            if not timedelta() < wait <= _RETRY or self._files_stamp() != self._stamp:
                self._check()

    def _files_stamp(self) -> object:
        with suppress(OSError):
            paths = [self._agenda.path, *self._agenda.log.folder.glob("*.jsonl")]
            return [(path.stat().st_mtime_ns, path.stat().st_size) for path in paths]
        return None

    def _check(self) -> None:
        if self._stamp is None and not self._agenda.path.exists():
            return
        if hasattr(time, "tzset"):
            time.tzset()  # The machine may have moved to another zone.
        now = self._workspace.clock()
        self._stamp, self._next_check = self._files_stamp(), now + _RETRY
        with self._warning_on_failure():
            self._deliver(now)
            entries = {entry.id: entry for entry in self._agenda.entries(now)}
            self.shown = [
                replace(each, due=replace(each.due, entry=entry))
                for each in self.shown
                if (entry := entries.get(each.due.entry.id)) and entry.unanswered()
            ]
            # One that is still due was locked by another process, so it is tried at the next poll.
            times = (entry.next_time(now) for entry in entries.values() if not entry.needs_run(now))
            self._next_check = min([now + _RETRY, *filter(None, times)])
            for problem in self._agenda.problems:
                self._workspace.warn(problem)
            self._start_slow_work(list(entries.values()), now)
        self._on_change()

    def _deliver(self, now: datetime, cued: list[str] | None = None) -> None:
        def show(notification: Notification) -> None:
            id = notification.due.entry.id
            self.shown = [*(each for each in self.shown if each.due.entry.id != id), notification]
            self._show(notification)
            self._on_change()

        result = deliver(self._agenda, self._workspace.logs, now, {CHAT: show}, cued=cued)
        if result.delivered and not cued and now - self._last_input > AWAY_AFTER:
            # A chat that was left open must not keep a reminder from the phone.
            from hermesish.reminders.channels import outside_channels

            for name in outside_channels(self._agent.settings.reminders.ntfy):
                self._agenda.log.append(
                    *(n.due.record("unsent", now, name) for n in result.delivered)
                )
            self._last_try = now - _RETRY

    def _start_slow_work(self, entries: list[Entry], now: datetime) -> None:
        """Jobs and the network. At most once a minute, so that a failure is not hammered."""
        if abs(now - self._last_try) < _RETRY:
            return
        has_job = any(entry.needs_run(now) for entry in entries)
        has_job = has_job and not (self._agent.incognito or self._controller.busy)
        has_unsent = any(entry.unsent(now) for entry in entries)
        for name, is_wanted, work in (
            ("jobs", has_job, self._run_jobs),
            ("outside", has_unsent, self._send_outside),
        ):
            if is_wanted and (name not in self._tasks or self._tasks[name].done()):
                self._tasks[name], self._last_try = asyncio.create_task(work(now)), now

    async def _run_jobs(self, now: datetime) -> None:
        with self._warning_on_failure():
            for problem in await run_due_jobs(
                self._workspace.with_settings(self._agent.settings), now
            ):
                self._workspace.warn(problem)

    async def _send_outside(self, now: datetime) -> None:
        from hermesish.reminders.channels import outside_channels

        channels = outside_channels(self._agent.settings.reminders.ntfy)
        with self._warning_on_failure():
            result = await in_daemon_thread(
                lambda: deliver(self._agenda, self._workspace.logs, now, channels)
            )
            for problem in result.failures.values():
                self._workspace.warn(problem)

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except HermesishError as error:
            self._workspace.warn(str(error))
