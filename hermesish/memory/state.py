"""The memories, pins and recall statistics that result from replaying the journal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from datetime import date, datetime
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.memory.diversity import MAX_RECENT_EMOTIONS
from hermesish.memory.feedback import RecallStats
from hermesish.memory.graph import EntityGraph
from hermesish.memory.page_edits import PageEdits, refiled
from hermesish.schema import journal
from hermesish.schema.events import parse_timestamp

MAX_PINS = 3
OCCURRENCE_GAP_SECONDS = 6 * 3600
"""In one session, the same thing after this many seconds counts as said again."""
_NEVER_RECALLED = RecallStats()
_CHANGES_PINS = journal.MemoryPinned | journal.MemoryUnpinned | journal.TurnUndone
_CHANGES_MEMORIES = (
    journal.MemoriesAdded
    | journal.OccasionRemoved
    | journal.EmotionsUpdated
    | journal.Erase
    | journal.ChangeDecision
    | _CHANGES_PINS
)


class MemoryEntry(Struct, dict=True):
    stored: journal.StoredMemory
    occurrences: list[journal.Occurrence]
    emotions: dict[str, float]
    successor: "MemoryEntry | None" = None
    superseded: list["MemoryEntry"] = field(default_factory=list)
    was_pinned: bool = False
    has_future_requests: bool = False
    """Also if a model was asked, and wrote none."""
    occasions: list[journal.Occasion] | None = None
    """When it happened, if it is a recurring event. `occurrences` are when it was spoken of."""

    @property
    def id(self) -> str:
        return self.stored.id

    @property
    def is_about_user_everywhere(self) -> bool:
        """Only such a memory may be copied to a file that is in every request."""
        return not self.stored.project and self.stored.by != journal.BY_ASSISTANT

    @cached_property
    def created_at(self) -> datetime:
        return parse_timestamp(self.stored.time)

    def dates(self) -> list[date]:
        return sorted(date.fromisoformat(occasion.date) for occasion in self.occasions or ())

    def current(self, until: float | None = None) -> "MemoryEntry":
        """The memory that had superseded this one by `until`, or this one."""
        memory, limit = self, float("inf") if until is None else until
        while (newer := memory.successor) and newer.created_at.timestamp() <= limit:
            memory = newer
        return memory

    def history(self) -> Iterator["MemoryEntry"]:
        """The memories that this one superseded, the latest first."""
        pending = list(self.superseded)
        while pending:
            yield (memory := pending.pop())
            pending += memory.superseded


class MemoryState:
    def __init__(self, entries: Sequence[journal.JournalEntry] = ()) -> None:
        self.entries = entries
        self.memories: dict[str, MemoryEntry] = {}
        self.pins: list[str] = []
        self.extraction_cursors: set[str] = set()
        self.recent_emotions: list[str] = []
        """The dominant emotions of the latest recalls."""
        self.erasures = [entry for entry in entries if isinstance(entry, journal.Erase)]
        self.erased_ids = {id for entry in self.erasures for id in entry.ids}
        self.undone: dict[str, MemoryEntry] = {}
        """The memories that went with an undone turn, or an undone edit of a page."""
        self.retired: dict[str, MemoryEntry] = {}
        """The memories whose lines the user deleted, with their earlier versions."""
        self._page_edits = PageEdits(entries)
        turns = (entry for entry in entries if isinstance(entry, journal.TurnUndone))
        self.undone_messages = {(turn.session, id) for turn in turns for id in turn.messages}
        self._confirmed_ids = self._confirmed_elsewhere(entries) if self.undone_messages else set()
        self._removed_occasions = {
            entry.target for entry in entries if isinstance(entry, journal.OccasionRemoved)
        }
        self._recall_stats: dict[str, RecallStats] = {}
        self._recalls_with_feedback: set[str] = set()
        for entry in entries:
            self._apply(entry)
        self._set_retired_aside()
        self._apply_feedback(entries)

    def updated(self, entries: Sequence[journal.JournalEntry]) -> "MemoryState":
        """The state for a newer journal. Most turns only add feedback, and need no full replay.

        This one stays as it is, because another thread may be reading it.
        """
        added = entries[len(self.entries) :]
        if entries[: len(self.entries)] != self.entries or any(map(self._needs_full_replay, added)):
            return MemoryState(entries)
        newer = copy(self)
        newer.entries, newer.recent_emotions = entries, list(self.recent_emotions)
        newer._recall_stats = dict(self._recall_stats)
        newer._recalls_with_feedback = set(self._recalls_with_feedback)
        newer._apply_feedback(added)
        return newer

    def _is_undone(
        self, said: journal.Occurrence | journal.Occasion | journal.MemoryPinned
    ) -> bool:
        return (said.session, said.source) in self.undone_messages

    def _confirmed_elsewhere(self, entries: Sequence[journal.JournalEntry]) -> set[str]:
        """The memories that were repeated or pinned outside an undone turn."""
        ids = set()
        for entry in entries:
            if isinstance(entry, journal.MemoriesAdded):
                ids |= {repeat.memory for repeat in entry.repeats if not self._is_undone(repeat)}
            elif isinstance(entry, journal.MemoryPinned) and not self._is_undone(entry):
                ids.add(entry.target)
        return ids

    def _needs_full_replay(self, entry: journal.JournalEntry) -> bool:
        if isinstance(entry, journal.RecallFeedback):
            return entry.recall in self._recalls_with_feedback
        return _changes_memories(entry)

    def _apply_feedback(self, entries: Sequence[journal.JournalEntry]) -> None:
        """Later feedback on the same hit of the same recall replaces the earlier."""
        latest: dict[tuple[str, str], journal.RecallFeedback] = {}
        for entry in entries:
            if isinstance(entry, journal.RecallFeedback):
                latest |= {(entry.recall, id): entry for id in entry.outcomes}
                self.recent_emotions += entry.feelings
                self._recalls_with_feedback.add(entry.recall)
        for (_, id), entry in latest.items():
            outcome, timestamp = entry.outcomes[id], entry.created_at.timestamp()
            self._recall_stats[id] = self.recall_stats(id).after(outcome, timestamp)
        del self.recent_emotions[:-MAX_RECENT_EMOTIONS]

    def recall_stats(self, id: str) -> RecallStats:
        return self._recall_stats.get(id, _NEVER_RECALLED)

    def current(self) -> list[MemoryEntry]:
        return [memory for memory in self.memories.values() if memory.successor is None]

    def any_version(self, id: str) -> MemoryEntry | None:
        return self.memories.get(id) or self.retired.get(id) or self.undone.get(id)

    def newest_version(self, id: str) -> MemoryEntry | None:
        """What stands in this memory's place now, which may be retired."""
        memory = next(self._standing_for([id]), None)
        return memory.current() if memory else None

    def _standing_for(self, ids: Sequence[str]) -> Iterator[MemoryEntry]:
        """These memories, with what an undone one had superseded in place of it."""
        pending, seen = list(reversed(ids)), set()
        while pending:
            if memory := self.memories.get(id := pending.pop()) or self.retired.get(id):
                yield memory
            elif id in self.undone and id not in seen:
                seen.add(id)
                pending += self.undone[id].stored.supersedes

    def withdrawn_after(self, time: datetime) -> Iterator[MemoryEntry]:
        """The memories that the user has deleted or reworded on a page since then."""
        for id, edited_at in self._page_edits.withdrawn_at.items():
            memory = self.any_version(id)
            if memory and edited_at > time and (memory.successor or id in self.retired):
                yield memory

    @cached_property
    def retired_sources(self) -> frozenset[str]:
        """The messages from which only retired memories were drawn."""
        sources = {said.source for memory in self.retired.values() for said in memory.occurrences}
        return frozenset(id for id in sources if id and id not in self.by_source_message)

    def events(self) -> list[MemoryEntry]:
        return [memory for memory in self.current() if memory.occasions is not None]

    def event_told_in(self, id: str) -> MemoryEntry | None:
        """The event that this memory is, or the only one that this message tells of."""
        drawn = [self.memories[id]] if id in self.memories else self.by_source_message.get(id, [])
        current = (memory.current() for memory in drawn)
        events = {memory.id: memory for memory in current if memory.occasions is not None}
        return next(iter(events.values())) if len(events) == 1 else None

    @cached_property
    def by_source_message(self) -> dict[str, list[MemoryEntry]]:
        found = defaultdict(list)
        for memory in self.memories.values():
            if not is_summary(memory.stored.namespace):
                for occurrence in memory.occurrences:
                    found[occurrence.source or ""].append(memory)
        return dict(found)

    @cached_property
    def graph(self) -> EntityGraph:
        return EntityGraph({memory.id: memory.stored.entities for memory in self.current()})

    def _apply(self, entry: journal.JournalEntry) -> None:
        match entry:
            case journal.MemoriesAdded():
                self._add_memories(entry)
            case journal.EmotionsUpdated() if entry.target in self.memories:
                self.memories[entry.target].emotions = entry.emotions
            case journal.MemoryPinned() if entry.target in self.memories and not self._is_undone(
                entry
            ):
                self.memories[entry.target].was_pinned = True
                others = [id for id in self.pins if id != entry.target]
                self.pins = [*others, entry.target][-MAX_PINS:]
            case journal.MemoryUnpinned() if entry.target in self.pins:
                self.pins.remove(entry.target)
            case journal.FileChange() if edit := self._page_edits.applied.get(entry.id):
                self._apply_page_edit(edit, entry.created_at)

    def _apply_page_edit(self, edit: journal.PageEdit, time: datetime) -> None:
        retired_ids = self._page_edits.retired_ids
        reworded = (old.id for new in self._standing_for(edit.added) for old in new.superseded)
        self._page_edits.withdrawn_at |= dict.fromkeys([*edit.retired, *reworded], time)
        for memory in self._standing_for(edit.retired):
            retired_ids.update(each.id for each in (memory, *memory.history()))
            if memory.id in self.pins:
                self.pins.remove(memory.id)
        for memory in self._standing_for(edit.restored):
            retired_ids.difference_update(each.id for each in (memory, *memory.history()))
        for move in edit.moves:
            if moved := self.newest_version(move.memory):
                moved.stored = refiled(moved.stored, move)

    def _set_retired_aside(self) -> None:
        for id in self._page_edits.retired_ids:
            if (memory := self.memories.get(id)) and memory.successor is None:
                self.retired |= {each.id: each for each in (memory, *memory.history())}
        for id in self.retired:
            del self.memories[id]
        self.pins = [id for id in self.pins if id in self.memories]

    def _would_overwrite_an_edit(self, new: MemoryEntry, old: MemoryEntry) -> bool:
        """Whether a model wrote `new` from words or memories older than the user's edit."""
        if old.id not in self._page_edits.typed_ids or new.stored.by == "user":
            return False
        return old.id not in new.stored.supersedes or new.created_at < old.created_at

    def _add_memories(self, entry: journal.MemoriesAdded) -> None:
        if entry.upto:
            self.extraction_cursors.add(entry.upto)
        for stored in entry.memories:
            is_known = stored.id in self.erased_ids or stored.id in self.memories
            if is_known or not _is_timestamp(stored.time):
                continue
            occurrence = journal.Occurrence(stored.id, stored.time, stored.session, stored.source)
            memory = MemoryEntry(stored, [occurrence], stored.emotions)
            memory.has_future_requests = bool(stored.future_requests)
            # A summary covers every turn up to the cursor.
            covers_undone = (stored.session, entry.upto) in self.undone_messages
            is_undone = self._is_undone(occurrence) or (
                covers_undone and is_summary(stored.namespace)
            )
            is_undone = is_undone and stored.id not in self._confirmed_ids
            if is_undone or stored.id in self._page_edits.undone_ids:
                self.undone[stored.id] = memory
                continue
            for target in self._standing_for(stored.supersedes):
                old = target.current()
                if old is not memory and not self._would_overwrite_an_edit(memory, old):
                    old.successor = memory
                    memory.was_pinned |= old.was_pinned
                    memory.superseded.append(old)
                    if old.occasions is not None:
                        memory.occasions = [*(memory.occasions or ()), *old.occasions]
                    self.pins = [stored.id if id == old.id else id for id in self.pins]
            self.memories[stored.id] = memory
        for repeat in entry.repeats:
            is_valid = repeat.memory in self.memories and _is_timestamp(repeat.time)
            if is_valid and not self._is_undone(repeat):
                occurrences = self.memories[repeat.memory].occurrences
                if self._is_undone(occurrences[0]):
                    occurrences.clear()
                occurrences.append(repeat)
        for written in entry.future_requests:
            if owner := self.memories.get(written.memory):
                owner.stored = replace(owner.stored, future_requests=written.requests)
                owner.has_future_requests = True
        for occasion in entry.occasions:
            if occasion.memory in self.memories and _is_date(occasion.date):
                event = self.memories[occasion.memory].current()
                event.occasions = event.occasions or []
                if occasion.id not in self._removed_occasions and not self._is_undone(occasion):
                    event.occasions.append(occasion)


def _changes_memories(entry: journal.JournalEntry) -> bool:
    is_page_edit = isinstance(entry, journal.FileChange) and entry.edit is not None
    return is_page_edit or isinstance(entry, _CHANGES_MEMORIES)


def affects_pages(entry: journal.JournalEntry) -> bool:
    return isinstance(entry, journal.PageRevision) or _changes_memories(entry)


def is_summary(namespace: str) -> bool:
    return namespace.startswith("/summaries")


def _is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True


def _is_timestamp(text: str) -> bool:
    try:
        parse_timestamp(text).timestamp()
    except (ValueError, OverflowError, OSError):
        return False
    return True
