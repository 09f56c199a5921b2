"""Unprompted recall: rank, let through what is relevant in itself, fold repeats, and vary."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from random import Random
from statistics import mode

from hermesish.memory.candidates import Cue
from hermesish.memory.dynamics import chance_of_a_change
from hermesish.memory.ledger import Kept
from hermesish.memory.ranker import Ranking, Scored, Weights
from hermesish.memory.repeats import as_said, occasions, repeats_of
from hermesish.memory.words import weight
from hermesish.records import Hit
from hermesish.store.reader import Row

CONSIDERED = 5
"""How far down the ranking a hit may be."""

_LEAST_WEIGHT = 5
_RESERVE = 1.5
_MOST_TRIED = 12


@dataclass(frozen=True)
class Manner:
    """The settings of recall, and what the conversation at hand rules out."""

    places: int = 3
    gate: bool = True
    fold: bool = True
    ranking: Mapping[str, float] = field(default_factory=dict)
    resting: frozenset[str] = frozenset()
    """The keys of what was just recalled."""
    seen: str = ""
    """Text that is in the context, other than messages."""
    lately: int = 0
    """How many of the last few messages have brought something up."""
    chance: Random | None = None
    """For the watchdog. Without it, the same cue always gives the same hits."""


def recall(cue: Cue, weights: Weights, manner: Manner) -> list[Hit]:
    if manner.gate and not is_specific(cue):
        return []
    found = _hits(cue, weights, manner)
    hits = list(islice(found, manner.places))
    feelings = cue.ledger.feelings
    is_full = len(hits) == manner.places > 1
    if is_full and manner.chance and manner.chance.random() < chance_of_a_change(feelings):
        usual = {hits[-1].emotion, mode(feelings or [None])}
        if other := next(
            (hit for hit in islice(found, CONSIDERED) if hit.emotion not in usual), None
        ):
            hits[-1] = replace(other, why=other.why | {"variety": 0})
    return hits


def is_specific(cue: Cue) -> bool:
    """Thanks and greetings are like a hundred earlier messages, and about none of them."""
    return weight(cue.query.words) >= _LEAST_WEIGHT or bool(cue.linked)


def _hits(cue: Cue, weights: Weights, manner: Manner) -> Iterator[Hit]:
    done: set[str] = set()
    ranking, waiting = _relevant(cue, weights, manner, done)
    for _ in range(_MOST_TRIED + manner.places + len(manner.resting)):
        if not waiting:
            return
        scored = waiting.pop(0)
        same = _same_thing(cue, scored.row) if manner.fold else [scored.row]
        same = [row for row in same if row.key not in done]
        keys = {row.key for row in same}
        done |= keys
        said = [it for it in as_said(same, cue.ledger, cue.scope) if it.key not in cue.without]
        times = occasions(said) or [scored.row.time]
        is_news = bool(said) and (len(times) > 1 or scored.row.text not in manner.seen)
        if is_news and keys.isdisjoint(manner.resting):
            hit = ranking.as_hit(scored)
            yield replace(hit, times=len(times), first_seen=times[0], last_seen=times[-1])
        was_crowded = any(it.row.key in keys for it in waiting)
        if was_crowded or not waiting:
            # The repeats may have kept others out of the ranking.
            if not was_crowded and not (manner.chance and len(done) >= manner.places):
                return
            ranking, waiting = _relevant(cue, weights, manner, done)


def _relevant(
    cue: Cue, weights: Weights, manner: Manner, done: set[str]
) -> tuple[Ranking, list[Scored]]:
    # A superseded memory is history: search finds it, and its successor speaks for it here.
    old = {id for id, it in cue.ledger.memories.items() if it.current(cue.scope.until) is not it}
    ranking = Ranking(replace(cue, without=cue.without | done | old), CONSIDERED, weights)
    depth = max(CONSIDERED, manner.places) * (2 if manner.ranking else 1)
    rows = [
        it.row for at, it in enumerate(ranking.best) if at < depth or it.row.key in ranking.invited
    ]
    # Someone who keeps saying "that reminds me" is a bore, unless they were asked.
    reserve = 0 if cue.query.asks or cue.query.looks_back else _RESERVE * manner.lately
    passed = [row for row in rows if not manner.gate or ranking.passes_the_gate(row, reserve)]
    best = ranking.ordered(passed, manner.ranking)
    if any(cue.linked.get(key) == 1 for key in done | {row.key for row in passed}):
        linked = [row for row in rows if row.key in cue.linked and row not in passed]
        best += ranking.ordered(linked, manner.ranking)
    return ranking, best


def _same_thing(cue: Cue, head: Row) -> list[Row]:
    """Its repeats; and a memory and the messages that it was drawn from are one thing too."""
    rows = repeats_of(cue.reader, head, cue.scope, cue.likeness, cue.query.words)
    ledger = cue.ledger
    memories: list[Kept] = [ledger.memories[it.key] for it in rows if it.key in ledger.memories]
    if len(drawn := ledger.from_message.get(head.key, [])) == 1:
        memories += drawn
    sources = (it.source for kept in memories for it in kept.occasions if it.source)
    keys = {*(kept.id for kept in memories), *sources} - {row.key for row in rows}
    return rows + cue.reader.with_keys(keys, cue.scope)
