"""How memories fade. Decay is computed when a memory is read, so nothing runs in between."""

import math

from hermesish.memory.state import MemoryState
from hermesish.schema.events import parse_timestamp
from hermesish.schema.results import Tags

_SECONDS_PER_DAY = 86_400


def retention(state: MemoryState, id: str, tags: Tags, created: float, now: float) -> float:
    """Falls from 1 towards 0. Repeating or using a memory resets it; only showing it does not."""
    memory, stats = state.memories.get(id), state.recall_stats(id)
    repeats = memory.occurrences[1:] if memory else []
    refreshes = [stats.last_used, *(parse_timestamp(repeat.time).timestamp() for repeat in repeats)]
    last_refresh = max([created, *(time for time in refreshes if time <= now)])
    half_life_days = 60 if memory and memory.was_pinned else 45 if stats.uses > 5 else 30
    # An intense or important memory lasts up to three times as long.
    extension = 1 + 4 * max(0, max(tags.intensity, tags.importance) - 0.5)
    age_days = max(0, now - last_refresh) / _SECONDS_PER_DAY
    return math.exp2(-age_days / (half_life_days * extension))
