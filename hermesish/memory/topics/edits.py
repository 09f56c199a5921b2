"""Works out which memories the user reworded, added, moved or deleted on the pages."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.memory.long_term import LongTermMemory
from hermesish.memory.state import MemoryEntry, is_summary
from hermesish.memory.topics.folder import PageFile
from hermesish.memory.topics.item_text import is_same_wording, wording
from hermesish.memory.topics.names import subject_of
from hermesish.memory.topics.page import Item
from hermesish.memory.topics.revisions import Revisions
from hermesish.nlp.project_references import is_about_project
from hermesish.nlp.tokenizer import normalize
from hermesish.schema.journal import MemoryMove, PageEdit, StoredMemory
from hermesish.text import lazy_pattern, sanitize

_MIN_SIMILARITY = 0.6
_MAX_COMPARISONS = 2500
_MAX_COMPARED_CHARACTERS = 300
_ID = lazy_pattern("[0-9a-f]{12}")


class Findings(Struct):
    """For one page."""

    ids: dict[Item, str] = field(default_factory=dict)
    """The memory that each item stands for. An item that is not here is left alone."""
    refused: set[str] = field(default_factory=set)
    """The memories of the items that are left alone."""
    drafts: list[StoredMemory] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    moves: list[MemoryMove] = field(default_factory=list)


class EditFinder:
    def __init__(
        self,
        memory: LongTermMemory,
        revisions: Revisions,
        pages: list[PageFile],
        warn: Callable[[str], None],
    ) -> None:
        self._memory = memory
        self._state = memory.memory_state
        self._revisions = revisions
        self._pages = pages
        self._warn = warn
        self._findings = defaultdict[PageFile, Findings](Findings)
        self._places = defaultdict[str, list[PageFile]](list)
        """By memory: the pages that have a line for it."""
        self._drafted: dict[str, str] = {}
        """The ids of new memories, by their wording."""

    def find(self, deleted: list[PageFile]) -> dict[PageFile, Findings]:
        edited = [page for page in self._pages if page.is_edited]
        for page in self._pages:
            for id in () if page.is_edited else page.base:
                if memory := self._state.newest_version(id):
                    self._places[memory.id].append(page)
        since = {page: self._revisions.own_edits_since(page.revisions) for page in edited}
        # Untouched lines first, so that a copy which was then reworded counts as a new memory.
        rest = [
            (page, item)
            for page in edited
            for item in page.page.items
            if not self._match_untouched(page, item, since[page])
        ]
        rest = [(page, item) for page, item in rest if not self._match_by_marker(page, item)]
        rest = [(page, item) for page, item in rest if not self._match_by_text(page, item)]
        for page in edited:
            self._add_items(page, [item for owner, item in rest if owner is page], since[page])
        for page in [*edited, *deleted]:
            self._find_removals(page, since.get(page, []))
        return self._findings

    def _match_untouched(self, page: PageFile, item: Item, since: list[PageEdit]) -> bool:
        state, findings = self._state, self._findings[page]
        if item.id is None:
            return False
        if item.id in state.erased_ids or not item.text:
            findings.ids[item] = ""
            return True
        if (own := state.any_version(item.id)) is None:
            if item.id in page.base:
                self._refuse(page, item, "Its memory is missing from the journal.")
            return item.id in page.base
        newest = state.newest_version(item.id)
        is_newest = newest and is_same_wording(item.text, newest.stored.text)
        if not is_newest and not is_same_wording(item.text, own.stored.text):
            return False
        if newest is None:
            findings.ids[item] = ""
            return True
        if not is_newest and any(newest.id in edit.added for edit in since):
            return False  # The user has taken their own rewording back.
        findings.ids[item] = newest.id
        self._places[newest.id].append(page)
        if item.id not in page.base or any(newest.id in edit.retired for edit in since):
            self._restore(page, newest)
        return True

    def _match_by_marker(self, page: PageFile, item: Item) -> bool:
        if not item.id or not (memory := self._state.newest_version(item.id)):
            return False
        places = self._places[memory.id]
        if page in places or (places and item.id not in page.base):
            return False
        self._reword(page, item, memory)
        return True

    def _match_by_text(self, page: PageFile, item: Item) -> bool:
        """For a line that has lost its marker, or is yet to get one."""
        same = [
            memory
            for memory in self._by_wording.get(wording(sanitize(item.text)), [])
            # The same words about another project are another memory.
            if memory.id in page.base or memory.stored.project in (None, page.project)
        ]
        if memory := max(same, key=lambda memory: memory.id in page.base, default=None):
            self._findings[page].ids[item] = memory.id
            self._places[memory.id].append(page)
        return memory is not None

    @cached_property
    def _by_wording(self) -> dict[str, list[MemoryEntry]]:
        found = defaultdict(list)
        for memory in self._state.current():
            found[wording(memory.stored.text)].append(memory)
        return found

    def _add_items(self, page: PageFile, items: list[Item], since: list[PageEdit]) -> None:
        """An item much like a line that has gone is that line, typed again without its marker."""
        gone = [each for each in self._gone(page, since) if not self._places[each.id]]
        pairs = []
        if len(items) * len(gone) <= _MAX_COMPARISONS:
            pairs = [(_similarity(item, memory), item, memory) for item in items for memory in gone]
        left = dict.fromkeys(items)
        for similarity, item, memory in sorted(pairs, key=lambda pair: -pair[0]):
            if similarity >= _MIN_SIMILARITY and item in left and not self._places[memory.id]:
                del left[item]
                self._reword(page, item, memory)
        for item in left:
            self._add(page, item)

    def _add(self, page: PageFile, item: Item) -> None:
        findings = self._findings[page]
        if (key := wording(item.text)) not in self._drafted:
            try:
                draft = self._memory.draft(
                    item.text, namespace=page.namespace, said_in=page.project
                )
            except UsageError as error:
                self._refuse(page, item, str(error))
                return
            # A sync may bring a page before the journal. With one id, the two become one memory.
            id = item.id or ""
            is_free = not self._state.any_version(id) and id not in self._drafted.values()
            draft = replace(draft, id=id) if _ID.fullmatch(id) and is_free else draft
            findings.drafts.append(_with_subject(draft, page))
            self._drafted[key] = draft.id
        findings.ids[item] = self._drafted[key]

    def _reword(self, page: PageFile, item: Item, memory: MemoryEntry) -> None:
        self._places[memory.id].append(page)
        try:
            draft = self._memory.draft_correction(memory, item.text)
        except UsageError as error:
            self._refuse(page, item, str(error))
            return
        self._restore(page, memory)
        self._findings[page].drafts.append(_with_subject(draft, page))
        self._findings[page].ids[item] = draft.id

    def _restore(self, page: PageFile, memory: MemoryEntry) -> None:
        restored = self._findings[page].restored
        if memory.id in self._state.retired and memory.id not in restored:
            restored.append(memory.id)
            if (last := self._revisions.last_page.get(memory.id)) and memory.id not in page.base:
                self._move(memory, last.path, page)

    def _find_removals(self, page: PageFile, since: list[PageEdit]) -> None:
        for memory in self._gone(page, since):
            if not (places := self._places[memory.id]):
                self._findings[page].retired.append(memory.id)
                continue
            arrived = [place for place in places if memory.id not in place.base]
            if arrived or memory.stored.namespace not in (place.namespace for place in places):
                self._move(memory, page.name, (arrived or places)[0])

    def _move(self, memory: MemoryEntry, source: str, page: PageFile) -> None:
        # A session's summary is found by its namespace, wherever its line is.
        stored, project = memory.stored, None
        namespace = stored.namespace if is_summary(stored.namespace) else page.namespace
        if page.namespace.startswith("/projects/") and (
            stored.project or is_about_project(stored.text)
        ):
            project = page.project or stored.project
        if source != page.name:
            subject = subject_of(page.name, page.namespace)
            move = MemoryMove(memory.id, source, namespace, subject, project)
            self._findings[page].moves.append(move)

    def _gone(self, page: PageFile, since: list[PageEdit]) -> Iterator[MemoryEntry]:
        """The current memories whose lines the user took off this page."""
        # An old buffer has what the user typed into it before, but not the markers.
        typed = (id for edit in since if set(edit.ids) == set(page.revisions) for id in edit.added)
        found = filter(None, map(self._state.newest_version, sorted(page.base.union(typed))))
        for id, memory in {memory.id: memory for memory in found}.items():
            if id in self._state.memories and page not in self._places[id]:
                yield memory

    def _refuse(self, page: PageFile, item: Item, reason: str) -> None:
        self._findings[page].refused.update(filter(None, [item.id]))
        self._warn(f"{page.path}, line {item.start + 1}, is left as it is. {reason}")


def _with_subject(draft: StoredMemory, page: PageFile) -> StoredMemory:
    subject = subject_of(page.name, page.namespace)
    if not subject or normalize(subject) in map(normalize, draft.entities):
        return draft
    return replace(draft, entities=(subject, *draft.entities), subject=subject)


def _similarity(item: Item, memory: MemoryEntry) -> float:
    texts = (text[:_MAX_COMPARED_CHARACTERS] for text in (item.text, memory.stored.text))
    matcher = SequenceMatcher(None, next(texts), next(texts), autojunk=False)
    return matcher.ratio() if matcher.quick_ratio() >= _MIN_SIMILARITY else 0
