"""Unprompted recall: rank, let through what is relevant in itself, fold repeats, and vary."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from statistics import mode

from hermesish.memory.diversity import diversify_probability
from hermesish.memory.state import MemoryEntry
from hermesish.nlp.rarity import total_rarity
from hermesish.retrieval.candidates import QueryContext
from hermesish.retrieval.fold import as_said, occasions, repeats_of
from hermesish.retrieval.parameters import Parameters
from hermesish.retrieval.rank import Ranking, Scored
from hermesish.retrieval.request import RecallOptions
from hermesish.schema.results import Hit
from hermesish.store.reader import Passage

CONSIDERED = 5
"""How far down the ranking a hit may be."""

_LEAST_WEIGHT = 5
_RESERVE = 1.5
_MOST_TRIED = 12


def recall(cue: QueryContext, weights: Parameters, recall_options: RecallOptions) -> list[Hit]:
    if recall_options.gate and not is_specific(cue):
        return []
    found = _hits(cue, weights, recall_options)
    hits = list(islice(found, recall_options.max_hits))
    feelings = cue.memory_state.recent_emotions
    is_full = len(hits) == recall_options.max_hits > 1
    if (
        is_full
        and recall_options.rng
        and recall_options.rng.random() < diversify_probability(feelings)
    ):
        usual = {hits[-1].emotion, mode(feelings or [None])}
        if other := next(
            (hit for hit in islice(found, CONSIDERED) if hit.emotion not in usual), None
        ):
            hits[-1] = replace(other, why=other.why | {"variety": 0})
    return hits


def is_specific(cue: QueryContext) -> bool:
    """Thanks and greetings are like a hundred earlier messages, and about none of them."""
    return total_rarity(cue.query.words) >= _LEAST_WEIGHT or bool(cue.linked)


def _hits(cue: QueryContext, weights: Parameters, recall_options: RecallOptions) -> Iterator[Hit]:
    done: set[str] = set()
    ranking, waiting = _relevant(cue, weights, recall_options, done)
    for _ in range(_MOST_TRIED + recall_options.max_hits + len(recall_options.recently_recalled)):
        if not waiting:
            return
        scored = waiting.pop(0)
        same = _same_thing(cue, scored.row) if recall_options.fold else [scored.row]
        same = [row for row in same if row.key not in done]
        keys = {row.key for row in same}
        done |= keys
        said = [
            it for it in as_said(same, cue.memory_state, cue.scope) if it.key not in cue.without
        ]
        times = occasions(said) or [scored.row.time]
        is_news = bool(said) and (
            len(times) > 1 or scored.row.text not in recall_options.context_text
        )
        if is_news and keys.isdisjoint(recall_options.recently_recalled):
            hit = ranking.as_hit(scored)
            yield replace(hit, times=len(times), first_seen=times[0], last_seen=times[-1])
        was_crowded = any(it.row.key in keys for it in waiting)
        if was_crowded or not waiting:
            # The repeats may have kept others out of the ranking.
            if not was_crowded and not (
                recall_options.rng and len(done) >= recall_options.max_hits
            ):
                return
            ranking, waiting = _relevant(cue, weights, recall_options, done)


def _relevant(
    cue: QueryContext, weights: Parameters, recall_options: RecallOptions, done: set[str]
) -> tuple[Ranking, list[Scored]]:
    # A superseded memory is history: search finds it, and its successor speaks for it here.
    old = {
        id for id, it in cue.memory_state.memories.items() if it.current(cue.scope.until) is not it
    }
    ranking = Ranking(replace(cue, without=cue.without | done | old), CONSIDERED, weights)
    depth = max(CONSIDERED, recall_options.max_hits) * (2 if recall_options.weight_overrides else 1)
    rows = [
        it.row for at, it in enumerate(ranking.best) if at < depth or it.row.key in ranking.invited
    ]
    # Someone who keeps saying "that reminds me" is a bore, unless they were asked.
    reserve = (
        0 if cue.query.asks or cue.query.looks_back else _RESERVE * recall_options.recent_recalls
    )
    passed = [
        row for row in rows if not recall_options.gate or ranking.passes_the_gate(row, reserve)
    ]
    best = ranking.ordered(passed, recall_options.weight_overrides)
    if any(cue.linked.get(key) == 1 for key in done | {row.key for row in passed}):
        linked = [row for row in rows if row.key in cue.linked and row not in passed]
        best += ranking.ordered(linked, recall_options.weight_overrides)
    return ranking, best


def _same_thing(cue: QueryContext, head: Passage) -> list[Passage]:
    """Its repeats; and a memory and the messages that it was drawn from are one thing too."""
    rows = repeats_of(cue.reader, head, cue.scope, cue.likeness, cue.query.words)
    memory_state = cue.memory_state
    memories: list[MemoryEntry] = [
        memory_state.memories[it.key] for it in rows if it.key in memory_state.memories
    ]
    if len(drawn := memory_state.by_source_message.get(head.key, [])) == 1:
        memories += drawn
    sources = (it.source for kept in memories for it in kept.occurrences if it.source)
    keys = {*(kept.id for kept in memories), *sources} - {row.key for row in rows}
    return rows + cue.reader.with_keys(keys, cue.scope)
