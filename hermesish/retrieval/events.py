"""Gives a hit that tells of a recurring event the dates which are stored for that event."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, time

from hermesish.memory.state import MemoryState
from hermesish.schema.results import Hit


def with_occasions(
    hits: Iterable[Hit], state: MemoryState, until: float | None, *, is_recall: bool
) -> list[Hit]:
    """In a recall the stored count replaces that of like wordings, and an event takes one place."""
    result, seen = [], set()
    for hit in hits:
        event = state.event_told_in(hit.id)
        if event is None:
            result.append(hit)
        elif not (is_recall and event.id in seen):
            seen.add(event.id)
            starts = (datetime.combine(day, time.min, hit.time.tzinfo) for day in event.dates())
            days = [start for start in starts if until is None or start.timestamp() <= until]
            dated = replace(hit, event=event.stored.text, occasions=tuple(map(datetime.date, days)))
            if is_recall:
                first, last = (days[0], days[-1]) if days else (hit.time, hit.time)
                dated = replace(dated, times=max(1, len(days)), first_seen=first, last_seen=last)
            result.append(dated)
    return result
