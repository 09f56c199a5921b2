"""The reminders of a workspace: REMINDERS.md, joined with the log of deliveries."""

import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from hermesish.errors import StorageError, UsageError
from hermesish.reminders.entry import Entry
from hermesish.reminders.log import Record, ReminderLog
from hermesish.reminders.parsing import Reminder, RemindersFile, parse_reminders
from hermesish.store.locks import write_lock
from hermesish.store.markdown import REMINDERS_FILE, MarkdownFiles

_SAVE_GAP_SECONDS = 0.1


class Agenda:
    def __init__(self, files: MarkdownFiles) -> None:
        self.root = files.root
        self.path = files.root / REMINDERS_FILE
        self.log = ReminderLog(files.root)
        self.problems: list[str] = []
        """The lines that the latest reading could not understand."""
        self._files = files
        self._parsed = ("", RemindersFile())

    def pending(self, now: datetime) -> list[Entry]:
        """Those that will still come up, the soonest first and cues last."""
        timed = [(entry.next_time(now), entry) for entry in self.entries(now)]
        soonest = sorted(((at, entry) for at, entry in timed if at), key=lambda pair: pair[0])
        cues = [entry for at, entry in timed if not at and entry.on_cue(now)]
        return [entry for _, entry in soonest] + cues

    def entries(self, now: datetime) -> list[Entry]:
        """Every line that is understood. One that is new is noted in the log."""
        if (file := self._read(now)) is None:
            return []
        records = self.log.read()
        if changes := self._changes(file, records, now):
            if any(change.type == "gone" for change in changes):
                time.sleep(_SAVE_GAP_SECONDS)  # An editor may be in the middle of saving.
            records += changes
            with (
                suppress(StorageError),
                write_lock(self.root),
            ):  # Read-only, it can still be listed.
                file = self._read(now) or file
                if changes := self._changes(file, self.log.read(), now):
                    self.log.append(*changes)
                records = self.log.read()
        return self._join(file, records)

    def _read(self, now: datetime) -> RemindersFile | None:
        if (text := self._files.read_with_comments(self.path)) is None:
            return None
        if text != self._parsed[0]:
            self._parsed = (text, parse_reminders(text, now))
        return self._parsed[1]

    def _changes(self, file: RemindersFile, records: list[Record], now: datetime) -> list[Record]:
        """The records that would bring the log up to date with the file."""
        known, present = _present(records), {each.key: each for each in file.reminders}
        gone = [seen for key, seen in known.items() if key not in present]
        changes = [Record("gone", seen.id, now, seen.key) for seen in gone]
        ids = {record.key: record.id for record in records if record.type == "seen"}
        taken = {seen.id for seen in known.values()}
        for key, reminder in present.items():
            if seen := known.get(key):
                if seen.time > now + timedelta(days=1) and not _is_relative(reminder, now):
                    changes.append(Record("seen", seen.id, now, key))  # The clock was wrong.
                continue
            same_time = (seen for seen in gone if seen.key[:8] == key[:8])
            if (before := next(same_time, None)) and _continues(reminder, before, records):
                gone.remove(before)
                changes.append(Record("seen", before.id, before.time, key))
            else:
                id = ids.get(key, key)  # A line that is put back has its past.
                id = f"{key}-{len(records)}" if id in taken else id
                changes.append(Record("seen", id, self._saved_at(now), key))
        return changes

    def _saved_at(self, now: datetime) -> datetime:
        """A line was typed no later than this, though it may be read days afterwards."""
        with suppress(OSError):
            return min(now, datetime.fromtimestamp(max(0, self.path.stat().st_mtime), UTC))
        return now

    def _join(self, file: RemindersFile, records: list[Record]) -> list[Entry]:
        known, by_id = _present(records), defaultdict[str, list[Record]](list)
        for record in records:
            if record.type not in ("seen", "gone"):
                by_id[record.id].append(record)
        entries, problems = [], list(file.problems)
        for reminder in file.reminders:
            if seen := known.pop(reminder.key, None):  # A line that is there twice counts once.
                try:
                    schedule = reminder.read(seen.time).schedule
                    entries.append(Entry(seen.id, reminder, schedule, seen.time, by_id[seen.id]))
                except UsageError as error:
                    problems.append((reminder.line, str(error)))
        self.problems = [
            f"{REMINDERS_FILE}, line {line}: {text}" for line, text in sorted(problems)
        ]
        return entries


def _present(records: list[Record]) -> dict[str, Record]:
    last = {record.key: record for record in records if record.type in ("seen", "gone")}
    return {key: record for key, record in last.items() if record.type == "seen"}


def _is_relative(reminder: Reminder, now: datetime) -> bool:
    with suppress(UsageError):
        return reminder.read(now).is_relative
    return False


def _continues(reminder: Reminder, before: Record, records: list[Record]) -> bool:
    """A new text is a correction, except after a "tomorrow" or a cue that has been used up."""
    later = (each for each in records if each.id == before.id and each.order > before.order)
    was_sent = any(each.type == "sent" for each in later)
    return not (was_sent and _is_relative(reminder, before.time))
