"""The signals beyond relevance: what was felt, what mattered, what has faded, what is linked."""

import math
from dataclasses import replace
from functools import cached_property

from hermesish.memory.decay import retention
from hermesish.memory.state import MemoryEntry
from hermesish.memory.tagging import current_tags, estimate_tags
from hermesish.retrieval.candidates import QueryContext
from hermesish.retrieval.relevance_features import Features
from hermesish.schema.results import EMOTIONS, Tags
from hermesish.store.reader import Passage

# What hurt is what one most needs to be reminded of.
_STING = dict.fromkeys(("sadness", "anger", "fear", "disgust"), 1.0)
_STING |= {"joy": 0.5, "surprise": 0.5, "trust": 0.25, "anticipation": 0.25}
_STAKES = frozenset(("work", "learning", "health", "relationship"))
_STIRRED_FROM = 0.22


class MemoryFeatures:
    def __init__(self, cue: QueryContext) -> None:
        self._cue = cue
        self._memory_state = cue.memory_state
        self._likeness = cue.likeness if cue.feels else None
        self._tags: dict[int, Tags] = {}

    @cached_property
    def _own(self) -> Tags:
        return estimate_tags(
            self._cue.query.literal, self._likeness.matrix if self._likeness else None
        )

    def tags(self, row: Passage) -> Tags:
        if row.id not in self._tags:
            stored = self._likeness.stored([row.digest]) if self._likeness else {}
            tags = estimate_tags(row.text, stored.get(row.digest))
            if kept := self._memory_state.memories.get(row.key):
                tags = current_tags(kept, self._memory_state, tags)
            elif row.role != "user" and row.session and not row.name:
                # An assistant's sympathy is no feeling of the user's.
                tags = replace(tags, emotions=estimate_tags("", None).emotions)
            self._tags[row.id] = tags
        return self._tags[row.id]

    def for_rank(self, row: Passage) -> Features:
        tags, own = self.tags(row), self._own
        shared = set(tags.scenes) & set(own.scenes)
        # Someone who searches the logs wants what fits, so there a feeling only breaks near ties.
        say = 1 if self._cue.unprompted or row.kind == "memory" else 0.25
        return {
            "emotion": say * (0.75 * _sting(tags) + 0.25 * _alike(tags, own)),
            "scene": say * len(shared) / len(own.scenes) if shared else 0,
            "importance": say
            * min(1, max(0, tags.importance - 0.3 + (tags.urgency - 0.1) / 3) / 0.7),
            "age": self._retention(row) - 1,
            "feedback": self._memory_state.recall_stats(row.key).strength,
            "links": 1 / self._cue.linked[row.key] if row.key in self._cue.linked else 0,
            "outdated": float(self.successor(row) is not None),
        }

    def for_gate(self, row: Passage) -> Features:
        tags, likeness = self.tags(row), self._likeness
        cosine = likeness.cosines([row.digest]).get(row.digest, 0) if likeness else 0
        in_one_scene = not set(tags.scenes).isdisjoint(self._own.scenes)
        return {
            "faded": 1 - self._retention(row),
            "feedback": self._memory_state.recall_stats(row.key).strength,
            "stirred": _sting(tags) * in_one_scene * min(1, max(0, cosine - _STIRRED_FROM) / 0.2),
        }

    def is_a_warning(self, row: Passage) -> bool:
        """Whether it hurt, in a part of life with stakes, which the user is now telling of."""
        tags, query = self.tags(row), self._cue.query
        is_told = not (query.asks or query.is_request)
        shared = _STAKES.intersection(tags.scenes, self._own.scenes[:1])
        return is_told and bool(shared) and _STING.get(tags.dominant or "") == 1

    def successor(self, row: Passage) -> MemoryEntry | None:
        """What has superseded this memory, or a memory that was drawn from this message."""
        own = self._memory_state.memories.get(row.key)
        for kept in [own] if own else self._memory_state.by_source_message.get(row.key, ()):
            current = kept.current(self._cue.scope.until)
            if current is not kept and current.stored.source != row.key:
                return current
        return None

    def _retention(self, row: Passage) -> float:
        if row.kind in ("core", "skill"):  # A file's date says nothing of its lines.
            return 1
        now = self._cue.now.timestamp()
        # In whole days, so that a score does not drift from one second to the next.
        now = math.ceil(now / 86_400) * 86_400
        return retention(self._memory_state, row.key, self.tags(row), row.epoch, now)


def _sting(tags: Tags) -> float:
    return max(
        min(1, max(0, 2 * value - 0.8)) * _STING[name] for name, value in tags.emotions.items()
    )


def _alike(one: Tags, other: Tags) -> float:
    if min(one.intensity, other.intensity) < 0.5:
        return 0
    first, second = ([tags.emotions[name] for name in EMOTIONS] for tags in (one, other))
    product = sum(a * b for a, b in zip(first, second, strict=True))
    return max(0, 2 * product / math.hypot(*first) / math.hypot(*second) - 1)
