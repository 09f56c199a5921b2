"""What keeps coming up, across the whole workspace."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations

from hermesish.nlp.near_duplicates import parse_statement
from hermesish.nlp.rarity import total_rarity
from hermesish.retrieval.candidates import QueryContext
from hermesish.retrieval.fold import as_said, occasions, repeats_of
from hermesish.retrieval.request import RECALLABLE
from hermesish.store.reader import IndexReader, Passage, SearchFilter

_LATEST = 50_000
_LONGEST = 400
_LEAST_WEIGHT = 7
_TRIED = 300


@dataclass(frozen=True)
class Recurring:
    text: str
    times: int
    first_seen: datetime
    last_seen: datetime


def recurring(
    cue: QueryContext, limit: int, among: Collection[str] | None = None
) -> list[Recurring]:
    """`among` are the ids of the messages to start from; by default, all that look like repeats."""
    reader, likeness, memory_state = cue.reader, cue.likeness, cue.memory_state
    if among is None:
        repeated = reader.with_keys(
            it.id for it in memory_state.current() if len(it.occurrences) > 1
        )
        starts = [*repeated, *_likely_repeats(reader)]
    else:
        starts = [row for row in reader.with_keys(among, RECALLABLE) if _may_recur(row)]
    found: list[Recurring] = []
    counted: set[str] = set()
    heads = (row for row in starts if row.key not in counted)
    for _, head in zip(range(_TRIED), heads, strict=False):
        same = [
            it for it in repeats_of(reader, head, RECALLABLE, likeness) if it.key not in counted
        ]
        counted.update(row.key for row in [*same, *as_said(same, memory_state, RECALLABLE)])
        if len(times := occasions(as_said(same, memory_state, RECALLABLE))) > 1:
            found.append(Recurring(head.text, len(times), times[0], times[-1]))
    return sorted(found, key=lambda it: (it.times, it.last_seen), reverse=True)[:limit]


def _may_recur(row: Passage) -> bool:
    return (
        len(row.text) <= _LONGEST and total_rarity(parse_statement(row.text).words) >= _LEAST_WEIGHT
    )


def _likely_repeats(reader: IndexReader) -> list[Passage]:
    """The user's messages, by how many others share two of their rarest words."""
    buckets: dict[object, list[Passage]] = defaultdict(list)
    for row in reader.latest(SearchFilter(role="user", recallable=True), _LATEST):
        if _may_recur(row):
            said = parse_statement(row.text)
            rarest = sorted(it.terms for it in sorted(said.words, key=lambda it: -it.rarity)[:3])
            for pair in combinations(rarest, min(2, len(rarest))):
                buckets[pair, said.qualifiers].append(row)
    sizes = {
        rows[len(rows) // 2]: len({(it.source, it.iso_time[:10]) for it in rows})
        for rows in sorted(buckets.values(), key=len)
    }
    return sorted(sizes, key=lambda row: (-sizes[row], row.order))
