"""Adds, ticks off and removes lines of REMINDERS.md without disturbing the rest."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec.structs import replace

from hermesish.errors import HermesishError, UsageError
from hermesish.nlp.schedules import Cue, Once, moment_of
from hermesish.reminders.agenda import Agenda
from hermesish.reminders.entry import Entry
from hermesish.reminders.log import Record
from hermesish.reminders.parsing import MAX_REMINDERS, Reminder, parse_reminders, reminder_from
from hermesish.schema.events import Clock
from hermesish.schema.journal import FileChange
from hermesish.store.file_history import FileHistory
from hermesish.store.locks import write_lock
from hermesish.store.markdown import LIST_MARKER, REMINDERS_FILE, MarkdownFiles, as_one_line
from hermesish.text import one_line, sanitize


class ReminderBook:
    def __init__(self, files: MarkdownFiles, history: FileHistory, clock: Clock) -> None:
        self.agenda = Agenda(files)
        self.path = self.agenda.path
        self._history = history
        self._clock = clock
        self.changes: list[FileChange] = []
        """Those that were made through this object, in order."""

    def draft(self, when: str, text: str, said_at: datetime | None = None) -> Entry:
        """The line that `add` would write, with its time made absolute."""
        now = said_at or self._clock()
        typed = reminder_from(*(as_one_line(sanitize(part[:10_000])) for part in (when, text)))
        reading = typed.read(now, asks=True)
        reminder = replace(typed, when=reading.words)
        schedule, earliest = reading.schedule, now - timedelta(minutes=1)
        if isinstance(schedule, Once) and moment_of(schedule.at, schedule.zone) < earliest:
            raise UsageError(f"{reading.words} is in the past. It is {now:%F %H:%M} now.")
        entry = Entry(reminder.key, reminder, schedule, now)
        if not (entry.next_time(now) or entry.on_cue(now)):
            raise UsageError(f"“{reading.words}” never comes.")
        return entry

    def add(
        self, entry: Entry, *, by: str = "user", source: str | None = None
    ) -> FileChange | None:
        """None if the line is there already."""
        new = entry.reminder

        def edit(lines: list[str], reminders: list[Reminder]) -> set[str]:
            keys = {each.key for each in reminders}
            if len(reminders) >= MAX_REMINDERS:
                raise UsageError(f"{REMINDERS_FILE} has {MAX_REMINDERS:,} reminders. Remove some.")
            if new.key not in keys:
                lines.insert(reminders[-1].lines.stop if reminders else len(lines), f"- {new}")
            return keys | {new.key}

        with write_lock(self.agenda.root):
            known = {each.reminder.key: each.id for each in self.agenda.entries(self._clock())}
            change = self._change(edit, f"remind: {one_line(str(new), 70)}", by, source)
            if change or isinstance(entry.schedule, Cue):  # A cue that was used waits again.
                id = known.get(new.key, new.key)
                self.agenda.log.append(Record("seen", id, entry.typed_at, new.key))
        return change

    def remove(self, entry: Entry) -> None:
        def edit(lines: list[str], reminders: list[Reminder]) -> set[str]:
            for found in reversed(_copies(reminders, entry)):
                del lines[found.lines.start : found.lines.stop]
            return {each.key for each in reminders} - {entry.reminder.key}

        self._change(edit, f"remove: {one_line(str(entry.reminder), 70)}")

    def finish(self, entry: Entry) -> None:
        """Tick the line off. One that repeats stays, and only a snooze of it is dropped."""

        def edit(lines: list[str], reminders: list[Reminder]) -> set[str]:
            for found in _copies(reminders, entry):
                line = lines[found.lines.start]
                marker = match[0] if (match := LIST_MARKER.match(line)) else ""
                bullet = re.sub(r"\s*(?:\[ \]\s*)?$", "", marker) or "-"
                lines[found.lines.start] = f"{bullet} [x] {line[len(marker) :]}"
            return {each.key for each in reminders} - {entry.reminder.key}

        if isinstance(entry.schedule, Once | Cue):
            self._change(edit, f"done: {one_line(str(entry.reminder), 70)}")
        self.agenda.log.append(Record("done", entry.id, self._clock()))

    def snooze(self, entry: Entry, until: datetime, session: str = "") -> None:
        self.agenda.log.append(Record("snoozed", entry.id, until, session=session))

    def _change(
        self,
        edit: Callable[[list[str], list[Reminder]], set[str]],
        reason: str,
        by: str = "user",
        source: str | None = None,
    ) -> FileChange | None:
        """`edit` changes the lines, and returns the keys that the file should then have."""
        now = self._clock()

        def checked(before: str | None) -> str | None:
            lines = before.removesuffix("\n").split("\n") if before else []
            unchanged = list(lines)
            wanted = edit(lines, parse_reminders(before or "", now).reminders)
            text = "".join(f"{line}\n" for line in lines)
            # A line that closes a comment, say, could switch a job on.
            if {each.key for each in parse_reminders(text, now).reminders} != wanted:
                raise HermesishError(f"That would not read back, so edit {self.path} by hand.")
            return before if lines == unchanged else text

        self.agenda.entries(now)  # Lines typed by hand are dated by the file, so before it changes.
        if change := self._history.change(self.path, checked, reason, by, source=source):
            self.changes.append(change)
        return change


def _copies(reminders: list[Reminder], entry: Entry) -> list[Reminder]:
    if found := [each for each in reminders if each.key == entry.reminder.key]:
        return found
    raise UsageError(f"“{one_line(entry.reminder.text, 60)}” is no longer in {REMINDERS_FILE}.")
