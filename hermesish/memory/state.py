"""The state that the journal's lines add up to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from hermesish.memory.diversity import MAX_RECENT_EMOTIONS
from hermesish.memory.feedback import RecallStats
from hermesish.memory.graph import EntityGraph
from hermesish.schema import journal as en
from hermesish.schema.events import parse_timestamp

PIN_SLOTS = 3
OCCURRENCE_GAP_SECONDS = 6 * 3600
"""In one session, the same thing after this many seconds is a new occasion."""
_NO_TRACE = RecallStats()


@dataclass
class MemoryEntry:
    stored: en.StoredMemory
    occurrences: list[en.Occurrence]
    emotions: dict[str, float]
    successor: "MemoryEntry | None" = None
    earlier: list["MemoryEntry"] = field(default_factory=list)
    was_pinned: bool = False

    @property
    def id(self) -> str:
        return self.stored.id

    @cached_property
    def created_at(self) -> datetime:
        return parse_timestamp(self.stored.time)

    def current(self, until: float | None = None) -> "MemoryEntry":
        """What has taken its place by then, or itself."""
        kept = self
        while kept.successor and (until is None or kept.successor.created_at.timestamp() <= until):
            kept = kept.successor
        return kept

    def history(self) -> Iterator["MemoryEntry"]:
        """What it has superseded, the latest first."""
        pending = list(self.earlier)
        while pending:
            yield (kept := pending.pop())
            pending += kept.earlier


class MemoryState:
    def __init__(self, entries: Sequence[en.JournalEntry] = ()) -> None:
        self.entries = entries
        self.memories: dict[str, MemoryEntry] = {}
        self.pins: list[str] = []
        self.extraction_cursors: set[str] = set()
        self.recent_emotions: list[str] = []
        """The dominant emotions of the latest recalls."""
        self.erasures = [entry for entry in entries if isinstance(entry, en.Erase)]
        self.erased_ids = {id for entry in self.erasures for id in entry.ids}
        self._traces: dict[str, RecallStats] = {}
        self._judged: set[str] = set()
        for entry in entries:
            self._apply(entry)
        self._learn(entries)

    def updated(self, entries: Sequence[en.JournalEntry]) -> "MemoryState":
        """The ledger of a newer journal. Most turns only add feedback, and need no new start.

        This one stays as it is, because another thread may be reading it.
        """
        added = entries[len(self.entries) :]
        if entries[: len(self.entries)] != self.entries or any(map(self._revises, added)):
            return MemoryState(entries)
        newer = copy(self)
        newer.entries, newer.recent_emotions = entries, list(self.recent_emotions)
        newer._traces, newer._judged = dict(self._traces), set(self._judged)
        newer._learn(added)
        return newer

    def _revises(self, entry: en.JournalEntry) -> bool:
        if isinstance(entry, en.RecallFeedback):
            return entry.recall in self._judged
        return isinstance(
            entry,
            en.MemoriesAdded | en.EmotionsUpdated | en.MemoryPinned | en.MemoryUnpinned | en.Erase,
        )

    def _learn(self, entries: Sequence[en.JournalEntry]) -> None:
        """A later word on a recalled hit replaces the earlier one."""
        outcomes: dict[tuple[str, str], tuple[en.RecallOutcome, en.JournalEntry]] = {}
        for entry in entries:
            if isinstance(entry, en.RecallFeedback):
                outcomes |= {(entry.recall, id): (it, entry) for id, it in entry.outcomes.items()}
                self.recent_emotions += entry.feelings
                self._judged.add(entry.recall)
        for (_, id), (outcome, entry) in outcomes.items():
            self._traces[id] = self.recall_stats(id).after(outcome, entry.created_at.timestamp())
        del self.recent_emotions[:-MAX_RECENT_EMOTIONS]

    def recall_stats(self, id: str) -> RecallStats:
        return self._traces.get(id, _NO_TRACE)

    def current(self) -> Iterable[MemoryEntry]:
        return (kept for kept in self.memories.values() if kept.successor is None)

    @cached_property
    def by_source_message(self) -> dict[str, list[MemoryEntry]]:
        found = defaultdict(list)
        for kept in self.memories.values():
            if not kept.stored.namespace.startswith("/summaries"):
                for occasion in kept.occurrences:
                    found[occasion.source or ""].append(kept)
        return dict(found)

    @cached_property
    def graph(self) -> EntityGraph:
        return EntityGraph({kept.id: kept.stored.entities for kept in self.current()})

    def _apply(self, entry: en.JournalEntry) -> None:
        match entry:
            case en.MemoriesAdded():
                self._remember(entry)
            case en.EmotionsUpdated() if entry.target in self.memories:
                self.memories[entry.target].emotions = entry.emotions
            case en.MemoryPinned() if entry.target in self.memories:
                self.memories[entry.target].was_pinned = True
                others = [id for id in self.pins if id != entry.target]
                self.pins = [*others, entry.target][-PIN_SLOTS:]
            case en.MemoryUnpinned() if entry.target in self.pins:
                self.pins.remove(entry.target)

    def _remember(self, entry: en.MemoriesAdded) -> None:
        if entry.upto:
            self.extraction_cursors.add(entry.upto)
        for it in entry.memories:
            if it.id in self.erased_ids or it.id in self.memories or not _is_a_time(it.time):
                continue
            first = en.Occurrence(it.id, it.time, it.session, it.source)
            kept = MemoryEntry(it, [first], it.emotions)
            for old in (self.memories[id].current() for id in it.supersedes if id in self.memories):
                if old is not kept:
                    old.successor, kept.was_pinned = kept, kept.was_pinned or old.was_pinned
                    kept.earlier.append(old)
                    self.pins = [it.id if id == old.id else id for id in self.pins]
            self.memories[it.id] = kept
        for repeat in entry.repeats:
            if repeat.memory in self.memories and _is_a_time(repeat.time):
                self.memories[repeat.memory].occurrences.append(repeat)


def _is_a_time(text: str) -> bool:
    try:
        parse_timestamp(text).timestamp()
    except (ValueError, OverflowError, OSError):
        return False
    return True
