"""Finds the remembered appointments, deadlines and birthdays of the coming days."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from hermesish.nlp.near_duplicates import parse_statement, word_overlap
from hermesish.nlp.upcoming_dates import upcoming_dates
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.related import with_later_statements
from hermesish.schema.results import Hit
from hermesish.store.reader import Passage

_SAME_THING_OVERLAP = 0.6


class Upcoming(NamedTuple):
    day: date
    hit: Hit
    """Its snippet is the sentence that names the day."""


def find_upcoming(context: QueryContext, until: date, limit: int) -> tuple[list[Upcoming], int]:
    """The soonest, each with what may have changed it since; and how many there are in all."""
    scope = replace(context.scope, kinds=("message", "memory", "core"))
    rows = filter(context.allows, context.reader.looking_ahead_to(context.now.date(), scope))
    # Of several tellings of one thing, the latest is shown.
    ordered = sorted(rows, key=lambda row: row.order)
    found: list[Upcoming] = []
    for new in (one for row in ordered for one in _days_of(context, row) if one.day <= until):
        if not any(_is_same(new, other) for other in found):
            found.append(new)
    soonest = sorted(found, key=lambda one: one.day)[:limit]
    return [Upcoming(day, with_later_statements(context, hit)) for day, hit in soonest], len(found)


def _days_of(context: QueryContext, row: Passage) -> Iterator[Upcoming]:
    if row.key in context.superseded_keys:
        return
    # A memory that was drawn from the message takes its place, also once it is outdated.
    memories = context.memory_state.by_source_message.get(row.key, ())
    taken = {one.day for memory in memories for one in upcoming_dates(memory.stored.text, row.time)}
    for found in upcoming_dates(row.text, row.time):
        # A file's time is that of its last edit, which does not tell what "Friday" meant.
        is_sure = row.kind != "core" or found.is_yearly or found.has_year
        day = found.next_from(context.now.date())
        if day and is_sure and found.day not in taken:
            yield Upcoming(day, row.to_hit(found.sentence, why="date"))


def _is_same(one: Upcoming, other: Upcoming) -> bool:
    statements = parse_statement(one.hit.snippet), parse_statement(other.hit.snippet)
    return (
        one.day == other.day
        and statements[0].names == statements[1].names
        and word_overlap(*statements) >= _SAME_THING_OVERLAP
    )
