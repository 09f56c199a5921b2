"""Reminders as they are shown to the user."""

from datetime import datetime, timedelta

from hermesish.nlp.schedules import Cue, Once
from hermesish.reminders.entry import MAX_COUNTED, Due, Entry
from hermesish.text import pluralize

_ON_TIME = timedelta(minutes=2)


def format_time(moment: datetime) -> str:
    local = moment.astimezone()
    return f"{local:%a %Y-%m-%d %H:%M}{f':{local:%S}' * bool(local.second)}"


def format_length(length: timedelta) -> str:
    seconds = length.total_seconds()
    for size, unit, least in ((86_400, "day", 2), (3600, "hour", 1.5), (60, "minute", 1)):
        if seconds >= size * least:
            return pluralize(round(seconds / size), unit)
    return pluralize(round(seconds), "second")


def heading(due: Due, now: datetime) -> str:
    """It says how late the delivery is, and how many repeats it stands for."""
    notes = []
    if now - due.time >= _ON_TIME:
        notes.append(f"due {format_time(due.time)}, {format_length(now - due.time)} late")
    if due.count > 1:
        notes.append(f"due {due.count}{'+' * (due.count == MAX_COUNTED)} times since the last")
    name = "Scheduled job" if due.entry.reminder.is_job else "Reminder"
    return f"{name} ({'; '.join(notes)})" if notes else name


def confirmation(entry: Entry, now: datetime) -> str:
    """The exact time that was understood."""
    reminder, at = entry.reminder, entry.next_time(now)
    name = "Job" if reminder.is_job else "Reminder"
    if at is None:
        return f"{name} set for {reminder.when}: {reminder.text}"
    distance = f"in {format_length(at - now)}" if at > now else "now"
    exact = f"{format_time(at)} {at:%Z}, {distance}"
    if isinstance(entry.schedule, Once):
        return f"{name} set for {exact}: {reminder.text}"
    return f"{name} set for {reminder.when}, first on {exact}: {reminder.text}"


def format_list(entries: list[Entry], now: datetime) -> str:
    lines = []
    for number, entry in enumerate(entries, 1):
        reminder, at = entry.reminder, entry.next_time(now)
        if at:
            when = format_time(at) + ", overdue" * (at < now - _ON_TIME)
        else:
            when = reminder.when if entry.on_cue(now) else "Delivered"
        repeats = "" if isinstance(entry.schedule, Once | Cue) else f" ({reminder.when})"
        lines.append(f"{number}. {when}{', run' * reminder.is_job}: {reminder.text}{repeats}")
    return "\n".join(lines)
