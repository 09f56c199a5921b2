"""Unprompted recall: rank, let through only what is relevant in itself, and fold repeats."""

from collections.abc import Collection
from dataclasses import replace

from hermesish.memory.candidates import Cue
from hermesish.memory.ranker import Scored, Weights, as_hit, rank
from hermesish.memory.repeats import occasions, repeats_of
from hermesish.memory.words import weight
from hermesish.records import Hit

PLACES = 3
CONSIDERED = 5
"""How far down the ranking a hit may be."""

_LEAST_WEIGHT = 5
_CROWD = 10


def recall(cue: Cue, weights: Weights, resting: Collection[str], seen: str) -> list[Hit]:
    """`resting` are the keys of what was just recalled, and `seen` is text in the context."""
    if not is_specific(cue):
        return []
    hits: list[Hit] = []
    folded: set[str] = set()
    ranked = _relevant(cue, weights)
    for _ in range(2 * PLACES + len(resting)):
        scored = next((it for it in ranked if it.row.key not in folded), None)
        if scored is None or len(hits) == PLACES:
            break
        same = repeats_of(cue.reader, scored.row, cue.scope, cue.likeness, cue.query.words)
        same = [row for row in same if row.key not in folded]
        keys = {row.key for row in same}
        times = occasions(it for it in same if it.key not in cue.without) or [scored.row.time]
        if keys.isdisjoint(resting) and (len(times) > 1 or scored.row.text not in seen):
            hit = as_hit(cue, scored)
            hits.append(replace(hit, times=len(times), first_seen=times[0], last_seen=times[-1]))
        folded |= keys
        if len(keys) > 1 and (len(keys) > _CROWD or len(ranked) == CONSIDERED):
            # The repeats may have crowded others out of the ranking.
            ranked = _relevant(replace(cue, without=cue.without | folded), weights)
    return hits


def is_specific(cue: Cue) -> bool:
    """Thanks and greetings are like a hundred earlier messages, and about none of them."""
    return weight(cue.query.words) >= _LEAST_WEIGHT


def _relevant(cue: Cue, weights: Weights) -> list[Scored]:
    ranked, scene = rank(cue, CONSIDERED, weights)
    return [it for it in ranked[:CONSIDERED] if weights.relevance(scene.for_gate(it.row)) > 0]
