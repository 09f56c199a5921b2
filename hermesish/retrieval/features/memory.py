"""Features beyond relevance: emotion, scene, importance, decay, feedback and entity links."""

import math
from dataclasses import replace
from functools import cached_property

from hermesish.memory.decay import retention
from hermesish.memory.graph import is_proper_name
from hermesish.memory.state import MemoryEntry
from hermesish.memory.tagging import current_tags, estimate_tags
from hermesish.nlp.tokenizer import normalize
from hermesish.retrieval.parameters import Features
from hermesish.retrieval.query_context import QueryContext
from hermesish.schema.results import EMOTIONS, Tags
from hermesish.store.reader import Passage

_PAINFUL_EMOTIONS = ("sadness", "anger", "fear", "disgust")
_HIGH_STAKES_SCENES = frozenset(("work", "learning", "health", "relationship"))


class MemoryFeatures:
    def __init__(self, context: QueryContext) -> None:
        self._context = context
        self._state = context.memory_state
        self._constants = context.parameters.constants
        self._tags: dict[int, Tags] = {}

    def for_rank(self, row: Passage) -> Features:
        tags, query_tags, linked = self.tags(row), self._query_tags, self._context.linked
        shared_scenes = set(tags.scenes) & set(query_tags.scenes)
        # When searching messages, tags should only break near ties.
        in_full = self._context.query.is_chat_message or row.kind == "memory"
        scale = 1 if in_full else self._constants["features.tag_scale_in_search"]
        share = self._constants["features.mood_match_share"]
        emotion = (1 - share) * self._emotional_weight(tags) + share * _mood_match(tags, query_tags)
        importance = tags.importance - 0.3 + (tags.urgency - 0.1) / 3
        return {
            "emotion": scale * emotion,
            "scene": scale * len(shared_scenes) / len(query_tags.scenes) if shared_scenes else 0,
            "importance": scale * _clamp(importance / 0.7),
            "age": self._retention(row) - 1,
            "feedback": self._state.recall_stats(row.key).strength,
            "links": 1 / linked[row.key] if row.key in linked else 0,
            "outdated": float(self.successor(row) is not None),
        }

    def for_gate(self, row: Passage) -> Features:
        tags, query = self.tags(row), self._context.builtin_query
        cosine = query.cosines([row.digest]).get(row.digest, 0) if query else 0
        excess = cosine - self._constants["features.stirred.min_cosine"]
        closeness = _clamp(excess / self._constants["features.stirred.cosine_range"])
        shares_scene = not set(tags.scenes).isdisjoint(self._query_tags.scenes)
        return {
            "faded": 1 - self._retention(row),
            "feedback": self._state.recall_stats(row.key).strength,
            "stirred": self._emotional_weight(tags) * shares_scene * closeness,
        }

    def tags(self, row: Passage) -> Tags:
        if row.id not in self._tags:
            query = self._context.builtin_query
            matrix = query.stored.load([row.digest]).get(row.digest) if query else None
            tags = estimate_tags(row.text, matrix)
            if memory := self._state.memories.get(row.key):
                tags = current_tags(memory, self._state, tags)
            elif row.is_own_note or (row.role != "user" and row.session and not row.name):
                # Neither a clipping nor the assistant's sympathy is an emotion of the user's.
                tags = replace(tags, emotions=estimate_tags("", None).emotions)
            self._tags[row.id] = tags
        return self._tags[row.id]

    def is_warning(self, row: Passage) -> bool:
        """Whether it was painful, in a high-stakes scene that the user is now describing."""
        tags, query = self.tags(row), self._context.query
        is_statement = not (query.is_question or query.is_request)
        shared = _HIGH_STAKES_SCENES.intersection(tags.scenes, self._query_tags.scenes[:1])
        return is_statement and bool(shared) and tags.dominant in _PAINFUL_EMOTIONS

    def is_about_named_entity(self, row: Passage) -> bool:
        """Whether it is a memory about a person or project that the query calls by name."""
        if self._context.linked.get(row.key) != 1:
            return False
        stored, query = self._state.memories[row.key].stored, self._context.query
        mentioned = self._state.graph.mentioned_in(query.normalized)
        entities = (entity for entity in stored.entities if normalize(entity) in mentioned)
        return any(is_proper_name(name, stored.text, query.embedding_text) for name in entities)

    def successor(self, row: Passage) -> MemoryEntry | None:
        """What has superseded this memory, or a memory that was extracted from this message."""
        own = self._state.memories.get(row.key)
        for memory in [own] if own else self._state.by_source_message.get(row.key, ()):
            current = memory.current(self._context.scope.until)
            if current is not memory and current.stored.source != row.key:
                return current
        return None

    @cached_property
    def _query_tags(self) -> Tags:
        query = self._context.builtin_query
        return estimate_tags(self._context.query.normalized, query.matrix if query else None)

    def _retention(self, row: Passage) -> float:
        # A file's date is not the date of its lines.
        if row.kind in ("core", "skill") or row.is_own_note:
            return 1
        # In whole days, so that a score does not drift from one second to the next.
        now = math.ceil(self._context.now.timestamp() / 86_400) * 86_400
        return retention(self._state, row.key, self.tags(row), row.epoch, now)

    def _emotional_weight(self, tags: Tags) -> float:
        """The strongest emotion, weighted so that painful ones count the most."""
        return max(
            _clamp(2 * value - 0.8) * self._constants[f"features.emotion.{name}"]
            for name, value in tags.emotions.items()
        )


def _mood_match(one: Tags, other: Tags) -> float:
    if min(one.intensity, other.intensity) < 0.5:
        return 0
    first, second = ([tags.emotions[name] for name in EMOTIONS] for tags in (one, other))
    product = sum(a * b for a, b in zip(first, second, strict=True))
    return max(0, 2 * product / math.hypot(*first) / math.hypot(*second) - 1)


def _clamp(value: float) -> float:
    return min(1, max(0, value))
