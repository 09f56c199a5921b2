"""Long-term memory: the one way to write it, whoever does, and how it looks to a reader."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from hermesish.errors import HermesishError, UsageError
from hermesish.memory import decay, tagging
from hermesish.memory.graph import entities_in
from hermesish.memory.state import OCCURRENCE_GAP_SECONDS, MemoryEntry, MemoryState
from hermesish.nlp.near_duplicates import is_near_duplicate, parse_statement, word_overlap
from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema import journal as en
from hermesish.schema.events import Clock, new_id, parse_timestamp
from hermesish.schema.results import Memory, Tags
from hermesish.store.journal import Journal
from hermesish.text import mask_secrets, replace_surrogates

MAX_MEMORY_CHARACTERS = 10_000
MAX_PIN_CHARACTERS = 500

_NAMESPACE = re.compile(r"(/[^/\s][^/\n]{0,250}){1,4}")
# Stricter than folding in recall, because the new wording is not kept.
_SAME_WORDS = 0.9


class ErasedMeanwhile(HermesishError):
    """Something was erased during the work, so its result may hold what must go."""


class LongTermMemory:
    def __init__(self, journal: Journal, clock: Clock) -> None:
        self.journal = journal
        self._clock = clock
        self._memory_state = MemoryState()

    @property
    def memory_state(self) -> MemoryState:
        if (entries := self.journal.entries()) is not self._memory_state.entries:
            self._memory_state = self._memory_state.updated(entries)
        return self._memory_state

    @property
    def erase_count(self) -> int:
        """It goes up at each erase. Work that began in an earlier one is dropped."""
        return len(self.memory_state.erasures)

    def current_memories(self) -> list[MemoryEntry]:
        """The memories that have not been superseded."""
        return list(self.memory_state.current())

    def record(self, entry: en.JournalEntry) -> None:
        self.journal.append(entry)

    @contextmanager
    def unless_erased_since(self, generation: int) -> Iterator[None]:
        """For writing what was made from stored text. No erase can slip in after the check."""
        with self.journal.locked():
            if self.erase_count != generation:
                raise ErasedMeanwhile(
                    "Something was erased meanwhile, so that work starts afresh later."
                )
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
    ) -> en.StoredMemory:
        text = mask_secrets(replace_surrogates(text)).strip()
        if not text or len(text) > MAX_MEMORY_CHARACTERS:
            raise UsageError(f"A memory has from 1 to {MAX_MEMORY_CHARACTERS:,} characters.")
        named = entities_in(text) if entities is None else entities
        return en.StoredMemory(
            id=new_id(),
            text=text,
            time=self._clock().isoformat(timespec="seconds"),
            namespace=checked_namespace(namespace),
            by=by,
            session=session,
            emotions=tagging.checked_emotions(emotions or {}),
            importance=tagging.checked_share("importance", importance),
            urgency=tagging.checked_share("urgency", urgency),
            scenes=tagging.checked_scenes(scenes),
            entities=tuple(
                mask_secrets(replace_surrogates(it)).strip() for it in named if it.strip()
            ),
        )

    def save(
        self,
        drafts: Sequence[en.StoredMemory],
        repeats: Mapping[str, str] | None = None,
        upto: str | None = None,
    ) -> list[str]:
        """One line. A draft that is known already, or is named in `repeats`, adds an occasion."""
        known = [kept.stored for kept in self.memory_state.current()]
        new, occasions, ids = [], [], []
        for draft in drafts:
            twin = (repeats or {}).get(draft.id) or _twin(draft, known)
            if twin:
                occasions.append(en.Occurrence(twin, draft.time, draft.session, draft.source))
            else:
                new.append(draft)
                known.append(draft)
            ids.append(twin or draft.id)
        self.journal.append(
            en.MemoriesAdded(memories=tuple(new), repeats=tuple(occasions), upto=upto)
        )
        return ids

    def find(self, id: str) -> MemoryEntry:
        """By its id, or the start of it."""
        memories, id = self.memory_state.memories, id.strip()
        found = [memories[id]] if id in memories else []
        found = found or [kept for key, kept in memories.items() if id and key.startswith(id)]
        if len(found) != 1:
            problem = f"{id} fits {len(found)} memories" if found else f"There is no memory {id}"
            raise UsageError(f"{problem}. `hermesish memory list` shows their ids.")
        return found[0]

    def correct(
        self, id: str, text: str | None, emotions: Mapping[str, float] | None, by: str = "user"
    ) -> str:
        """New words supersede it, and keep it as history. New emotions reinterpret it."""
        kept = self.find(id).current()
        checked = tagging.checked_emotions(emotions or {})
        if text is None or text.strip() == kept.stored.text:
            if checked:
                self.journal.append(en.EmotionsUpdated(target=kept.id, emotions=checked))
            return kept.id
        old = kept.stored
        draft = self.draft(
            text,
            namespace=old.namespace,
            emotions=checked or kept.emotions,
            importance=old.importance,
            scenes=old.scenes,
            by=by,
        )
        if kept.id in self.memory_state.pins:
            _check_pin(draft.text)
        entities = (it for it in old.entities if normalize_line(it) in normalize_line(text))
        named = tuple(dict.fromkeys([*entities, *draft.entities]))
        return self.save([replace(draft, supersedes=(kept.id,), entities=named)])[0]

    def pin(self, id: str) -> MemoryEntry | None:
        """Returns the oldest pin, if it had to make way."""
        kept, before = self.find(id).current(), self.memory_state.pins
        _check_pin(kept.stored.text)
        self.journal.append(en.MemoryPinned(target=kept.id))
        memory_state = self.memory_state
        return next(
            (memory_state.memories[it] for it in before if it not in memory_state.pins), None
        )

    def pin_text(
        self, text: str, by: str = "user", session: str | None = None
    ) -> MemoryEntry | None:
        draft = self.draft(text, by=by, session=session)
        _check_pin(draft.text)
        return self.pin(self.save([draft])[0])

    def unpin(self, id: str) -> None:
        kept = self.find(id).current()
        if kept.id not in self.memory_state.pins:
            raise UsageError(f"Memory {kept.id} is not pinned.")
        self.journal.append(en.MemoryUnpinned(target=kept.id))

    def pins(self) -> list[MemoryEntry]:
        memory_state = self.memory_state
        return [memory_state.memories[id] for id in memory_state.pins]

    def describe(
        self, kept: MemoryEntry, estimate: Callable[[str], Tags] = tagging.keyword_tags
    ) -> Memory:
        memory_state, stored = self._memory_state, kept.stored
        tags, trace = (
            tagging.current_tags(kept, memory_state, estimate(stored.text)),
            memory_state.recall_stats(kept.id),
        )
        said = sorted((parse_timestamp(it.time), it.session or "") for it in kept.occurrences)
        sittings = {
            (session, at.timestamp() // OCCURRENCE_GAP_SECONDS * (not session))
            for at, session in said
        }
        now = self._clock().timestamp()
        return Memory(
            id=kept.id,
            text=stored.text,
            namespace=stored.namespace,
            time=kept.created_at,
            by=stored.by,
            session=stored.session,
            source=stored.source,
            quote=stored.quote,
            tags=tags,
            entities=stored.entities,
            times=len(sittings),
            last_seen=said[-1][0],
            pinned=kept.id in memory_state.pins,
            strength=round(trace.strength, 3),
            uses=trace.uses,
            retention=round(
                decay.retention(memory_state, kept.id, tags, kept.created_at.timestamp(), now),
                3,
            ),
            superseded_by=kept.successor.id if kept.successor else None,
            history=tuple((it.created_at, it.stored.text) for it in kept.history()),
        )


def checked_namespace(given: str) -> str:
    namespace = "/" + replace_surrogates(given).strip().strip("/")
    if not _NAMESPACE.fullmatch(namespace):
        raise UsageError("A namespace is a path such as /facts or /projects/lantern.")
    return namespace


def is_in_namespace(namespace: str, wanted: str | None) -> bool:
    return f"{namespace}/".casefold().startswith(
        f"/{(wanted or '').strip('/ ')}/".casefold().replace("//", "/")
    )


def _twin(draft: en.StoredMemory, known: Iterable[en.StoredMemory]) -> str | None:
    if draft.supersedes or draft.namespace.startswith("/summaries"):
        return None
    said = parse_statement(draft.text)
    for other in known:
        is_comparable = 0.4 < len(other.text) / len(draft.text) < 2.5
        if is_comparable and other.namespace == draft.namespace:
            theirs = parse_statement(other.text)
            if normalize_line(other.text) == normalize_line(draft.text) or (
                word_overlap(said, theirs) >= _SAME_WORDS and is_near_duplicate(said, theirs)
            ):
                return other.id
    return None


def _check_pin(text: str) -> None:
    if len(text) > MAX_PIN_CHARACTERS:
        raise UsageError(
            f"A pin has at most {MAX_PIN_CHARACTERS} characters. Longer text belongs in MEMORY.md."
        )
