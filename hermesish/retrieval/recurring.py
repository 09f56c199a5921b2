"""`memory stats`: the things that were said on the most occasions."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, time
from itertools import combinations, islice

from msgspec import Struct

from hermesish.nlp.near_duplicates import parse_statement
from hermesish.nlp.rarity import total_rarity
from hermesish.retrieval.repeats import RepeatFinder, occasion_times
from hermesish.store.reader import Passage, SearchFilter


class Recurring(Struct, frozen=True):
    text: str
    times: int
    first_seen: datetime
    last_seen: datetime


def find_recurring(finder: RepeatFinder, among: Collection[str] | None) -> list[Recurring]:
    """`among` are the ids of the messages to start from; by default, all that look like repeats."""
    reader = finder.reader
    if among is None:
        ids = [memory.id for memory in finder.memory_state.current() if memory.occurrences[1:]]
        seeds = [*reader.with_keys(ids), *_likely_repeats(finder)]
    else:
        seeds = [row for row in reader.with_keys(among, finder.scope) if _may_recur(finder, row)]
    found: list[Recurring] = []
    counted: set[str] = set()
    for event in finder.memory_state.events():
        told = {event.id, *(said.source or "" for said in event.occurrences)}
        counted |= told
        days = [datetime.combine(day, time.min, event.created_at.tzinfo) for day in event.dates()]
        if len(days) > 1 and (among is None or not told.isdisjoint(among)):
            found.append(Recurring(event.stored.text, len(days), days[0], days[-1]))
    uncounted = (row for row in seeds if row.key not in counted)
    for head in islice(uncounted, finder.parameters.limits["recurring.seeds"]):
        group = [row for row in finder.repeats_of(head) if row.key not in counted]
        mentions = list(finder.mentions(group))
        counted.update(row.key for row in group + mentions)
        if len(times := occasion_times(mentions)) > 1:
            found.append(Recurring(head.text, len(times), times[0], times[-1]))
    return sorted(found, key=lambda item: (item.times, item.last_seen), reverse=True)


def _may_recur(finder: RepeatFinder, row: Passage) -> bool:
    is_short = len(row.text) <= finder.parameters.limits["recurring.characters"]
    min_rarity = finder.parameters.constants["recurring.min_rarity"]
    return is_short and total_rarity(parse_statement(row.text).words) >= min_rarity


def _likely_repeats(finder: RepeatFinder) -> list[Passage]:
    """The user's messages, by how many others share two of their rarest words."""
    buckets: dict[object, list[Passage]] = defaultdict(list)
    limit = finder.parameters.limits["recurring.messages"]
    for row in finder.reader.latest(SearchFilter(role="user", recallable=True), limit):
        if _may_recur(finder, row):
            statement = parse_statement(row.text)
            rarest = sorted(statement.words, key=lambda word: -word.rarity)[:3]
            for pair in combinations(sorted(word.terms for word in rarest), min(2, len(rarest))):
                buckets[pair, statement.qualifiers].append(row)
    sizes = {
        rows[len(rows) // 2]: len({(row.source, row.iso_time[:10]) for row in rows})
        for rows in sorted(buckets.values(), key=len)
    }
    return sorted(sizes, key=lambda row: (-sizes[row], row.order))
