"""What /remind, `hermesish reminders` and the chat's keys do. Each returns a line to show."""

from datetime import datetime, timedelta

from hermesish.errors import UsageError
from hermesish.nlp.same_text import text_key
from hermesish.nlp.schedule_reader import read_schedule
from hermesish.nlp.schedules import Cue, Once, moment_of
from hermesish.reminders.entry import Entry
from hermesish.reminders.wording import confirmation, format_time
from hermesish.text import one_line
from hermesish.workspace import Workspace

SNOOZE_MINUTES = 10


def listed(workspace: Workspace, now: datetime) -> list[Entry]:
    """What is to come, then what was delivered and is not ticked off."""
    agenda = workspace.reminders.agenda
    pending = agenda.pending(now)
    ids = {entry.id for entry in pending}
    return pending + [entry for entry in agenda.entries(now) if entry.id not in ids]


def find(workspace: Workspace, given: str) -> Entry:
    """By its number in the list or some of its words. By default, the last one delivered."""
    entries, key = listed(workspace, workspace.clock()), text_key(given)
    if not key:
        delivered = [(sent.order, entry) for entry in entries if (sent := entry.unanswered())]
        if not delivered:
            raise UsageError("No reminder has just been delivered. Give its number or its words.")
        return max(delivered, key=lambda pair: pair[0])[1]
    if key.isdecimal() and len(key) < 5:
        found = entries[int(key) - 1 : int(key)] if int(key) else []
    else:
        found = [entry for entry in entries if key in text_key(entry.reminder.text)]
    if len(found) != 1:
        problem = f"{len(found)} reminders match" if found else "No reminder matches"
        raise UsageError(f"{problem} “{one_line(given, 60)}”. The list gives their numbers.")
    return found[0]


def add(workspace: Workspace, when: str, text: str) -> str:
    entry = workspace.reminders.draft(when, text)
    workspace.reminders.add(entry)
    return confirmation(entry, workspace.clock())


def finish(workspace: Workspace, entry: Entry) -> str:
    workspace.reminders.finish(entry)
    repeats = not isinstance(entry.schedule, Once | Cue)
    at = next(entry.upcoming(workspace.clock()), None) if repeats else None
    return f"Done{f' until {format_time(at)}' if at else ''}: {entry.reminder.text}"


def snooze(workspace: Workspace, entry: Entry, when: str = "") -> str:
    now = workspace.clock()
    if (sent := entry.unanswered()) is None:
        raise UsageError("Only a reminder that has just been delivered can be snoozed.")
    when = when.removeprefix("for ").removeprefix("until ") or str(SNOOZE_MINUTES)
    when = f"{when}後" if when.endswith(("分", "時間")) else when
    schedule = read_schedule(f"{when} minutes" if when.isdecimal() else when, now).schedule
    until = moment_of(schedule.at, schedule.zone) if isinstance(schedule, Once) else None
    if until is None or until < now - timedelta(minutes=1):
        raise UsageError('Snooze it until one time in the future, such as "1 hour" or "tomorrow".')
    workspace.reminders.snooze(entry, until, sent.session)
    return f"Snoozed until {format_time(until)}: {entry.reminder.text}"


def remove(workspace: Workspace, entry: Entry) -> str:
    workspace.reminders.remove(entry)
    return f"Removed: {entry.reminder}"
