"""Reads and writes long-term memory. Every writer goes through `draft` and `save`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from typing import TypeVar

from msgspec.structs import replace

from hermesish.errors import HermesishError, UsageError
from hermesish.memory import decay, tagging
from hermesish.memory.graph import entities_in
from hermesish.memory.state import OCCURRENCE_GAP_SECONDS, MemoryEntry, MemoryState, is_summary
from hermesish.nlp.project_references import is_about_project
from hermesish.nlp.same_text import text_key
from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema import journal
from hermesish.schema.events import Clock, known, new_id, parse_timestamp
from hermesish.schema.results import Memory, Tags
from hermesish.store.journal import Journal
from hermesish.text import lazy_pattern, replace_surrogates, sanitize

MAX_MEMORY_CHARACTERS = 10_000
MAX_PIN_CHARACTERS = 500

_ERASED_MEANWHILE = "Something was erased meanwhile, so that work is redone later."
_Entry = TypeVar("_Entry")
_NAMESPACE = lazy_pattern(r"(/[^/\s][^/\n]{0,250}){1,4}")


class ErasedMeanwhile(HermesishError):
    """Something was erased during the work, so its result may contain the erased text."""


class LongTermMemory:
    def __init__(self, journal: Journal, clock: Clock) -> None:
        self.journal = journal
        self._clock = clock
        self._state = MemoryState()

    @property
    def memory_state(self) -> MemoryState:
        if (entries := self.journal.entries()) is not self._state.entries:
            self._state = self._state.updated(entries)
        return self._state

    @property
    def erase_count(self) -> int:
        """Work that began at a lower count may have read erased text, and is discarded."""
        return len(self.memory_state.erasures)

    def entries_of(self, kind: type[_Entry]) -> list[_Entry]:
        return [entry for entry in self.journal.entries() if isinstance(entry, kind)]

    @contextmanager
    def unless_erased_since(self, erase_count: int) -> Iterator[None]:
        """Guards a write that derives from stored text. The lock blocks erasing until it ends."""
        with self.journal.locked():
            if self.erase_count != erase_count:
                raise ErasedMeanwhile(_ERASED_MEANWHILE)
            yield

    def draft(
        self,
        text: str,
        *,
        namespace: str = "/facts",
        emotions: Mapping[str, float] | None = None,
        importance: float | None = None,
        urgency: float | None = None,
        scenes: Iterable[str] = (),
        entities: Iterable[str] | None = None,
        by: str = "user",
        session: str | None = None,
        said_in: str | None = None,
    ) -> journal.StoredMemory:
        """`said_in` is the project that the text means, if it speaks of "this project"."""
        text = sanitize(text).strip()
        if not text or len(text) > MAX_MEMORY_CHARACTERS:
            raise UsageError(f"A memory has from 1 to {MAX_MEMORY_CHARACTERS:,} characters.")
        names = entities_in(text) if entities is None else entities
        return journal.StoredMemory(
            id=new_id(),
            text=text,
            time=self._clock().isoformat(timespec="seconds"),
            namespace=_checked_namespace(namespace),
            by=by,
            session=session,
            emotions=tagging.checked_emotions(emotions or {}),
            importance=tagging.checked_fraction("importance", importance),
            urgency=tagging.checked_fraction("urgency", urgency),
            scenes=tagging.checked_scenes(scenes),
            entities=tuple(sanitize(name).strip() for name in names if name.strip()),
            project=said_in if said_in and is_about_project(text) else None,
        )

    def save(
        self,
        drafts: Sequence[journal.StoredMemory],
        repeats: Mapping[str, str] | None = None,
        upto: str | None = None,
        *,
        dates: Mapping[str, date] | None = None,
        dropped: Sequence[journal.DroppedMemory] = (),
    ) -> list[str]:
        """Appends one journal line, and returns the id under which each draft is stored.

        A draft with the same text as a memory, or that `repeats` maps to one, only adds an
        occurrence to that. One that is merely similar may be a correction, and is kept.
        `upto` moves the extraction cursor. `dates` has the day on which a draft's event happened.
        """
        current = self.memory_state.current() if drafts else []
        ids_by_key = {_duplicate_key(memory.stored): memory.id for memory in current}
        new, occurrences, ids = [], [], []
        for draft in drafts:
            key = _duplicate_key(draft)
            may_merge = not draft.supersedes and not is_summary(draft.namespace)
            duplicate = (repeats or {}).get(draft.id) or (
                (ids_by_key.get(key) or self._withdrawn_copy(draft)) if may_merge else None
            )
            if duplicate:
                occurrences.append(
                    journal.Occurrence(duplicate, draft.time, draft.session, draft.source)
                )
            else:
                new.append(draft)
                ids_by_key[key] = draft.id
            ids.append(duplicate or draft.id)
        occasions = tuple(
            journal.Occasion(new_id(), id, str(dates[draft.id]), draft.session, draft.source)
            for draft, id in zip(drafts, ids, strict=True)
            if dates and draft.id in dates
        )
        added = journal.MemoriesAdded(
            memories=tuple(new),
            repeats=tuple(occurrences),
            upto=upto,
            occasions=occasions,
            dropped=tuple(dropped),
        )
        self.journal.append(added)
        return ids

    def _withdrawn_copy(self, draft: journal.StoredMemory) -> str | None:
        """A late extraction must not bring back what the user has since deleted or reworded."""
        if draft.source is None:
            return None
        for memory in self.memory_state.withdrawn_after(parse_timestamp(draft.time)):
            # "Remember this" is stored at once, and extracted later in other words.
            is_its_source = (memory.stored.by, memory.stored.source) == ("user", draft.source)
            if is_its_source or text_key(memory.stored.text) == text_key(draft.text):
                return memory.id
        return None

    def find(self, id: str) -> MemoryEntry:
        """By its id, or the start of it."""
        memories, id = self.memory_state.memories, id.strip()
        found = [memories[id]] if id in memories else []
        found = found or [memory for key, memory in memories.items() if id and key.startswith(id)]
        if len(found) != 1:
            problem = f"{id} fits {len(found)} memories" if found else f"There is no memory {id}"
            raise UsageError(f"{problem}. `hermesish memory list` shows their ids.")
        return found[0]

    def correct(
        self, id: str, text: str | None, emotions: Mapping[str, float] | None, by: str = "user"
    ) -> str:
        """New text supersedes the memory, which stays as history. New emotions update it."""
        memory = self.find(id).current()
        checked = tagging.checked_emotions(emotions or {})
        if text is None or text.strip() == memory.stored.text:
            if checked:
                self.journal.append(journal.EmotionsUpdated(target=memory.id, emotions=checked))
            return memory.id
        return self.save([self.draft_correction(memory, text, checked, by)])[0]

    def draft_correction(
        self,
        memory: MemoryEntry,
        text: str,
        emotions: Mapping[str, float] | None = None,
        by: str = "user",
    ) -> journal.StoredMemory:
        old, emotions = memory.stored, emotions or memory.emotions
        draft = self.draft(text, namespace=old.namespace, emotions=emotions, by=by)
        if memory.id in self.memory_state.pins:
            _check_pin(draft.text)
        entities = (name for name in old.entities if normalize_line(name) in normalize_line(text))
        names = tuple(dict.fromkeys(filter(None, [old.subject, *entities, *draft.entities])))
        draft = replace(draft, importance=old.importance, scenes=old.scenes, entities=names)
        return replace(draft, project=old.project, subject=old.subject, supersedes=(memory.id,))

    def pin(
        self, id: str, session: str | None = None, source: str | None = None
    ) -> MemoryEntry | None:
        """Returns the oldest pin, if it was unpinned to make room."""
        memory, before = self.find(id).current(), self.memory_state.pins
        _check_pin(memory.stored.text)
        self.journal.append(journal.MemoryPinned(target=memory.id, session=session, source=source))
        state = self.memory_state
        return next((state.memories[old] for old in before if old not in state.pins), None)

    def pin_text(
        self,
        text: str,
        by: str = "user",
        session: str | None = None,
        source: str | None = None,
        said_in: str | None = None,
    ) -> MemoryEntry | None:
        """`source` is the id of the message that asked for it, whose undoing takes it back."""
        draft = replace(self.draft(text, by=by, session=session, said_in=said_in), source=source)
        _check_pin(draft.text)
        return self.pin(self.save([draft])[0], session, source)

    def unpin(self, id: str) -> None:
        memory = self.find(id).current()
        if memory.id not in self.memory_state.pins:
            raise UsageError(f"Memory {memory.id} is not pinned.")
        self.journal.append(journal.MemoryUnpinned(target=memory.id))

    def dropped(self) -> list[journal.DroppedMemory]:
        """What extraction's checks refused, the newest first."""
        lines = self.entries_of(journal.MemoriesAdded)
        return [item for line in lines for item in line.dropped][::-1]

    def pins(self, project: str | None = None) -> list[MemoryEntry]:
        state = self.memory_state
        pins = [state.memories[id] for id in state.pins]
        return [pin for pin in pins if not project or known(pin.stored.project) in (None, project)]

    def describe(
        self, memory: MemoryEntry, estimate: Callable[[str], Tags] = tagging.keyword_tags
    ) -> Memory:
        state, stored = self._state, memory.stored
        tags = tagging.current_tags(memory, state, estimate(stored.text))
        stats = state.recall_stats(memory.id)
        seen = [(parse_timestamp(said.time), said.session or "") for said in memory.occurrences]
        # Repeats count once per session. Outside a session they count once per period.
        distinct = {session or time.timestamp() // OCCURRENCE_GAP_SECONDS for time, session in seen}
        created, now = memory.created_at.timestamp(), self._clock().timestamp()
        retention = decay.retention(state, memory.id, tags, created, now)
        return Memory(
            id=memory.id,
            text=stored.text,
            namespace=stored.namespace,
            time=memory.created_at,
            by=stored.by,
            session=stored.session,
            source=stored.source,
            quote=stored.quote,
            tags=tags,
            entities=stored.entities,
            times=len(distinct if memory.occasions is None else memory.occasions),
            last_seen=max(seen)[0],
            pinned=memory.id in state.pins,
            strength=round(stats.strength, 3),
            uses=stats.uses,
            retention=round(retention, 3),
            superseded_by=memory.successor.id if memory.successor else None,
            history=tuple((old.created_at, old.stored.text) for old in memory.history()),
            occasions=None if memory.occasions is None else tuple(memory.dates()),
            project=known(stored.project),
        )


def _checked_namespace(text: str) -> str:
    namespace = "/" + replace_surrogates(text).strip().strip("/")
    if not _NAMESPACE.fullmatch(namespace):
        raise UsageError("A namespace is a path such as /facts or /projects/lantern.")
    return namespace


def is_in_namespace(namespace: str, wanted: str | None) -> bool:
    prefix = f"/{(wanted or '').strip('/ ')}/".replace("//", "/")
    return f"{namespace}/".casefold().startswith(prefix.casefold())


def _duplicate_key(memory: journal.StoredMemory) -> tuple[str, str, str | None]:
    return memory.namespace, text_key(memory.text), memory.project


def _check_pin(text: str) -> None:
    if len(text) > MAX_PIN_CHARACTERS:
        raise UsageError(
            f"A pin has at most {MAX_PIN_CHARACTERS} characters. Longer text belongs in MEMORY.md."
        )
