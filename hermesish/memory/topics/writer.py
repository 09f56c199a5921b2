"""Brings the pages up to date with the journal, once the user's edits are in it."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from hermesish.errors import HermesishError
from hermesish.files import delete_file, read_bytes_or_none, replace_file
from hermesish.memory.state import MemoryEntry, MemoryState
from hermesish.memory.topics.edits import Findings
from hermesish.memory.topics.folder import PageFile, page_digest, remove_empty_folders
from hermesish.memory.topics.item_text import is_same_wording, to_markdown
from hermesish.memory.topics.names import FACTS, Topic, namespace_by_name, same_file_key, topics_for
from hermesish.memory.topics.page import Item, Page, marker, new_page
from hermesish.memory.topics.revisions import Revisions, is_page_name
from hermesish.schema.journal import BY_ASSISTANT, PageRevision
from hermesish.store.markdown import TOPICS_FOLDER
from hermesish.store.rewrite import require_writable
from hermesish.text import pluralize

_GIT_ATTRIBUTES = b"# When two machines change a page, keep the lines of both.\n*.md merge=union\n"


class PageWriter:
    def __init__(
        self,
        root: Path,
        state: MemoryState,
        revisions: Revisions,
        findings: dict[PageFile, Findings],
        warn: Callable[[str], None],
    ) -> None:
        self._root = root
        self._state = state
        self._revisions = revisions
        self._findings = findings
        self._warn = warn
        self._titles: dict[PageFile, str] = {}
        self._by_name: dict[str, PageFile] = {}
        self._by_title: dict[str, PageFile] = {}
        self._folders: dict[str, str] = {}
        self.written: list[PageRevision] = []
        self.in_order: dict[str, str] = {}
        """The revision of each page that needs no more work, by the page's digest."""
        self.is_complete = True
        self.was_overtaken = False
        """An editor saved a page after it was read."""

    def write(self, pages: list[PageFile], deleted: list[PageFile]) -> None:
        for page in sorted(pages, key=lambda page: bool(page.parent and page.parent.first_path)):
            self._register(page)
        kept = {page: self._kept_ids(page) for page in pages}
        placed = {id for ids in kept.values() for id in ids}
        added = defaultdict[PageFile, list[MemoryEntry]](list)
        for memory in self._state.current():
            if memory.id not in placed:
                added[self._page_for(memory)].append(memory)
        for page in deleted:
            self._record_deletion(page)
        for page in dict.fromkeys([*pages, *added]):
            try:
                self._write(page, kept.get(page, set()), added[page])
            except HermesishError as error:
                self.is_complete = False
                self._warn(f"{error} Until then, the page may be out of date.")

    def _register(self, page: PageFile) -> None:
        """A page that the user has renamed still gets the memories of its first name."""
        first_name = (page.parent.first_path or page.parent.path) if page.parent else None
        for name in filter(None, (page.name, first_name)):
            self._by_name.setdefault(same_file_key(name), page)
            if page.namespace == FACTS:
                self._by_title.setdefault(same_file_key(PurePosixPath(name).name), page)
        for folder in PurePosixPath(page.name).parents:
            self._folders.setdefault(same_file_key(str(folder)), str(folder))

    def _kept_ids(self, page: PageFile) -> set[str]:
        findings = self._findings.get(page, Findings())
        ids = findings.ids.values() if page.is_edited else page.base
        found = (self._current(page, id) for id in [*ids, *findings.refused])
        return {memory.id for memory in found if memory}

    def _current(self, page: PageFile, id: str) -> MemoryEntry | None:
        """What a line of this memory should show now. None if the line should go."""
        memory = self._state.newest_version(id)
        if memory is None or memory.id not in self._state.memories:
            return None
        destination = self._revisions.pending_moves.get(memory.id, page.name)
        return memory if destination == page.name or id not in page.base else None

    def _page_for(self, memory: MemoryEntry) -> PageFile:
        namespace, revisions = memory.stored.namespace, self._revisions
        earlier = (revisions.last_page.get(each.id) for each in (memory, *memory.history()))
        last = next(filter(None, earlier), None)
        name = revisions.pending_moves.get(memory.id) or (last.path if last else "")
        if is_page_name(name):
            has_namespace = last and last.path == name and last.namespace.startswith("/")
            namespace = (
                last.namespace if last and has_namespace else namespace_by_name(name, {namespace})
            )
            return self._page_named(Topic(name, PurePosixPath(name).stem, namespace))
        topics = list(topics_for(memory.stored))
        if topics[0].project:
            topics = [topic for topic in topics if self._is_free(topic)] or topics[-1:]
        elif namespace == FACTS:
            named = topics[: len(memory.stored.entities)] or topics[:1]
            keys = (same_file_key(PurePosixPath(topic.name).name) for topic in named)
            if page := next(filter(None, map(self._by_title.get, keys)), None):
                return page
            topics = [topic for topic in topics if self._is_free(topic)] or topics[-1:]
        page = self._page_named(topics[0])
        page.project = page.project or topics[0].project
        return page

    def _is_free(self, topic: Topic) -> bool:
        page = self._by_name.get(same_file_key(topic.name))
        if topic.project:
            return page is None or page.project in (None, topic.project)
        is_reserved = PurePosixPath(topic.name).stem.casefold() in ("preferences", "events")
        return page.namespace == topic.namespace if page else not is_reserved

    def _page_named(self, topic: Topic) -> PageFile:
        if (key := same_file_key(topic.name)) not in self._by_name:
            folder, _, file = topic.name.rpartition("/")
            name = f"{self._folders.get(same_file_key(folder), folder)}/{file}"
            page = PageFile(name, self._root / name, namespace=topic.namespace)
            self._titles[page] = topic.title
            self._register(page)
        return self._by_name[key]

    def _write(self, page: PageFile, ids: set[str], added: list[MemoryEntry]) -> None:
        findings = self._findings.get(page, Findings())
        if page.problem:
            self.is_complete = False
            if page.base or page.data is None or not page.is_blank:  # Not for a new, empty note.
                self._warn(f"{page.problem} Until then, its memories stay as they were.")
            return
        if page.is_unchanged and ids == page.base and not added:
            self.in_order[page.digest] = page.revisions[0]
            return
        if page.is_blank:
            added = [*(memory for memory in self._state.current() if memory.id in ids), *added]
            if not added:
                self.in_order[page.digest] = ""
                return
            if page.data is not None and ids:
                self._warn(
                    f"{page.path} was empty, so its {pluralize(len(ids), 'line')} were written "
                    "again. To retire those memories, delete the file."
                )
        parsed = new_page(self._titles.get(page, page.path.stem)) if page.is_blank else page.page
        item_ids = (
            findings.ids if page.is_edited else {item: item.id or "" for item in parsed.items}
        )
        replaced = self._replacements(page, parsed, item_ids)
        ids = ids | {memory.id for memory in added} | findings.refused
        revision = self._revisions.next(page.parent, page.name, page.namespace, ids)
        self.is_complete &= len(item_ids) == len(parsed.items)
        if not (replaced or added) and self._needs_no_revision(page, revision):
            if len(item_ids) == len(parsed.items):
                self.in_order[page.digest] = revision.parent or ""
            return
        text = parsed.edited(replaced, list(map(_line, added)), revision.revision)
        if replaced and not ids and Page(text).has_only_a_title():
            if self._replace(page, None):
                self.written.append(replace(revision, deleted=True))
            return
        data = text.encode() if page.is_blank else page.file.encode(text)
        if self._replace(page, data):
            self.written.append(revision)
            if len(item_ids) == len(parsed.items):
                self.in_order[page_digest(page.name, data)] = revision.revision

    def _needs_no_revision(self, page: PageFile, revision: PageRevision) -> bool:
        if revision.added or revision.removed:
            return False
        if page.parent is None:
            return True
        is_current = self._revisions.is_current(page.parent.revision)
        return is_current and (page.revisions, page.name) == ((revision.parent,), page.parent.path)

    def _replacements(
        self, page: PageFile, parsed: Page, item_ids: dict[Item, str]
    ) -> dict[Item, list[str]]:
        replaced, seen = dict[Item, list[str]](), set[str]()
        for item in (item for item in parsed.items if item in item_ids):
            memory = self._current(page, item_ids[item])
            if memory is None or memory.id in seen:
                replaced[item] = []
                continue
            seen.add(memory.id)
            if not is_same_wording(item.text, memory.stored.text):
                replaced[item] = [item.prefix + _line(memory)]
            elif item.id != memory.id:
                replaced[item] = parsed.marked(item, _marker(memory))
        return replaced

    def _replace(self, page: PageFile, data: bytes | None) -> bool:
        def is_as_read() -> bool:
            return read_bytes_or_none(page.path) == page.data

        require_writable(page.path)
        if data is not None:
            if not self._revisions.by_id or not (self._root / TOPICS_FOLDER).exists():
                self._add_git_attributes()
            done = replace_file(page.path, data, only_if=is_as_read)
        elif done := is_as_read():
            delete_file(page.path)
            remove_empty_folders(self._root, page.path)
        self.was_overtaken |= not done
        return done

    def _add_git_attributes(self) -> None:
        if not (path := self._root / TOPICS_FOLDER / ".gitattributes").exists():
            replace_file(path, _GIT_ATTRIBUTES)

    def _record_deletion(self, page: PageFile) -> None:
        revision = self._revisions.next(page.parent, page.name, page.namespace, ())
        self.written.append(replace(revision, deleted=True))


def _line(memory: MemoryEntry) -> str:
    return f"{to_markdown(memory.stored.text)} {_marker(memory)}"


def _marker(memory: MemoryEntry) -> str:
    stored = memory.stored
    is_from_user = stored.session and stored.by != BY_ASSISTANT
    source = f"session {stored.session}" if is_from_user else f"by the {stored.by}"
    return marker(memory.id, f"{memory.created_at:%Y-%m-%d}", source)
