"""A memory's tags and retention as they are now, after feedback and the passing of time."""

from hermesish.memory import strength
from hermesish.memory.state import MemoryEntry, MemoryState
from hermesish.schema.events import parse_timestamp
from hermesish.schema.results import EMOTIONS, Tags

PINNED_IMPORTANCE = 0.9


def tags_with(kept: MemoryEntry, memory_state: MemoryState, estimate: Tags) -> Tags:
    """A memory's own tags, with the local estimate for those that it lacks."""
    stored, scale = kept.stored, memory_state.trace(kept.id).intensity
    emotions = estimate.emotions
    if kept.emotions:
        least = min(0.1, max(kept.emotions.values()))
        emotions = {name: kept.emotions.get(name, least) for name in EMOTIONS}
    scale = min(scale, 1 / max(1e-9, *emotions.values()))
    importance = estimate.importance if stored.importance is None else stored.importance
    return Tags(
        {name: round(value * scale, 3) for name, value in emotions.items()},
        max(importance, PINNED_IMPORTANCE * kept.once_pinned),
        estimate.urgency if stored.urgency is None else stored.urgency,
        stored.scenes or estimate.scenes,
    )


def retention(memory_state: MemoryState, key: str, tags: Tags, said: float, now: float) -> float:
    """From 1 when fresh to 0. A repeat or a use makes it fresh again; being shown does not."""
    kept, trace = memory_state.memories.get(key), memory_state.trace(key)
    again = [parse_timestamp(it.time).timestamp() for it in kept.occasions[1:]] if kept else []
    last = max([said, *(it for it in (trace.last_used, *again) if it <= now)])
    once_pinned = kept is not None and kept.once_pinned
    days = strength.half_life(trace.uses, once_pinned, max(tags.intensity, tags.importance))
    return strength.retention(now - last, days)
