"""The user's corrections to the dates on which a recurring event happened."""

from datetime import date, datetime

from hermesish.errors import UsageError, did_you_mean
from hermesish.memory.long_term import LongTermMemory
from hermesish.memory.state import MemoryEntry
from hermesish.nlp.relative_dates import resolved_dates
from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema.events import new_id
from hermesish.schema.journal import MemoriesAdded, Occasion, OccasionRemoved
from hermesish.schema.results import format_occasions


def find_event(long_term: LongTermMemory, name: str) -> MemoryEntry:
    """By its name, a part of that, or the start of its id."""
    events, wanted = long_term.memory_state.events(), normalize_line(name)
    names = {event.id: normalize_line(event.stored.text) for event in events}
    found = [event for event in events if names[event.id] == wanted] or [
        event
        for event in events
        if wanted and (wanted in names[event.id] or event.id.startswith(wanted))
    ]
    if len(found) > 1:
        listed = ", ".join(f"{event.stored.text} ({event.id})" for event in found[:5])
        raise UsageError(f"“{name}” fits {len(found)} events: {listed}.")
    if not found:
        hint = did_you_mean(wanted, names.values()) or " `hermesish memory events` lists them."
        raise UsageError(f"There is no event “{name}”.{hint}")
    return found[0]


def parse_day(text: str, now: datetime) -> date:
    word = normalize_line(text)
    resolved = str(now.date()) if word in ("today", "今日") else resolved_dates(word, now).get(word)
    try:
        day = date.fromisoformat(resolved or word)
    except ValueError:
        raise UsageError(f"“{text}” is not a day. Write 2026-03-09, today or yesterday.") from None
    if day > now.date():
        raise UsageError(f"{day} is in the future, and only what has happened is counted.")
    return day


def add_occasion(long_term: LongTermMemory, event: MemoryEntry, day: date) -> None:
    long_term.journal.append(MemoriesAdded(occasions=(Occasion(new_id(), event.id, str(day)),)))


def remove_occasion(long_term: LongTermMemory, event: MemoryEntry, day: date) -> None:
    """Of two on that day, the one that was added last."""
    matches = [occasion for occasion in event.occasions or () if occasion.date == str(day)]
    if not matches:
        counted = format_occasions(event.dates())
        raise UsageError(f"“{event.stored.text}” has no occasion on {day}. It has {counted}.")
    long_term.journal.append(OccasionRemoved(target=matches[-1].id))
