"""`memory stats`: the things that were said on the most occasions."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, time
from heapq import nlargest
from itertools import chain, islice
from operator import attrgetter

from msgspec import Struct

from hermesish.nlp.near_duplicates import parse_statement
from hermesish.nlp.rarity import total_rarity
from hermesish.retrieval.repeats import RepeatFinder, occasion_times
from hermesish.store import repeat_keys
from hermesish.store.reader import IndexReader, Passage, SearchFilter

_PASSAGES_FOR_ALL_SEEDS = 15_000
_SEEDS_PER_RESULT = 2.5
_GROUPS_PER_SEED = 4  # A message has up to three keys.
# So that no word of a short history counts as common.
_ASSUMED_OTHER_PASSAGES = 1000
_SHARE_WITH_ONE_WORD = 0.05
_TYPED = SearchFilter(role="user", recallable=True)


class Recurring(Struct, frozen=True):
    text: str
    times: int
    first_seen: datetime
    last_seen: datetime


def find_recurring(
    finder: RepeatFinder, limit: int, among: Collection[str] | None
) -> list[Recurring]:
    """`among` are the ids of the messages to start from; by default, all that look like repeats."""
    reader, count = finder.reader, _seed_count(finder, limit)
    seeds: Iterable[Passage]
    if among is None:
        ids = [memory.id for memory in finder.memory_state.current() if memory.occurrences[1:]]
        seeds = chain(reader.with_keys(ids), _likely_repeats(finder, count))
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
    for head in islice(uncounted, count):
        group = [row for row in finder.repeats_of(head) if row.key not in counted]
        mentions = list(finder.mentions(group))
        counted.update(row.key for row in group + mentions)
        if len(times := occasion_times(mentions)) > 1:
            found.append(Recurring(head.text, len(times), times[0], times[-1]))
    return sorted(found, key=lambda item: (item.times, item.last_seen), reverse=True)[:limit]


def _may_recur(finder: RepeatFinder, row: Passage) -> bool:
    is_short = len(row.text) <= repeat_keys.MAX_CHARACTERS
    min_rarity = finder.parameters.constants["recurring.min_rarity"]
    return is_short and total_rarity(parse_statement(row.text).words) >= min_rarity


def _seed_count(finder: RepeatFinder, limit: int) -> int:
    """Each costs more in a long history, where the first few are the ones that recur most."""
    most = finder.parameters.limits["recurring.seeds"]
    share = _PASSAGES_FOR_ALL_SEEDS / max(1, finder.reader.totals[0])
    return round(min(most, max(most * share, _SEEDS_PER_RESULT * limit)))


def _likely_repeats(finder: RepeatFinder, count: int) -> Iterator[Passage]:
    """Messages, by the days on which others shared their rarest words; then the latest."""
    reader, sizes = finder.reader, dict[Passage, int]()
    for ids in repeat_keys.largest_groups(reader.db, _GROUPS_PER_SEED * count):
        if rows := sorted(reader.rows(ids, _TYPED), key=lambda row: row.order):
            head, days = rows[len(rows) // 2], {(row.source, row.iso_time[:10]) for row in rows}
            sizes[head] = max(len(days), sizes.get(head, 0))
    grouped = sorted(sizes, key=lambda row: (-sizes[row], row.order))
    for row in dict.fromkeys([*grouped, *reader.latest(_TYPED, _GROUPS_PER_SEED * count)]):
        if _may_recur(finder, row) and sizes.get(row, 1) > _matches_by_chance(reader, row):
            yield row


def _matches_by_chance(reader: IndexReader, row: Passage) -> float:
    """Everyday words come together often without being a topic, and are slow to search for."""
    words = nlargest(2, parse_statement(row.text).words, attrgetter("rarity"))
    total = reader.totals[0] + _ASSUMED_OTHER_PASSAGES
    shares = [reader.with_terms(*word.terms).bit_count() / total for word in words]
    return total * shares[0] * (shares[1] if shares[1:] else _SHARE_WITH_ONE_WORD)
