"""Which memories each written version of a page had, by the revision that is noted in the page.

That tells a line that the user deleted from one that their copy of the page never had.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

from hermesish.schema.journal import (
    ChangeDecision,
    FileChange,
    JournalEntry,
    PageEdit,
    PageRevision,
)
from hermesish.store.machine import machine_ids
from hermesish.store.markdown import TOPICS_FOLDER


class Revisions:
    def __init__(self, entries: Sequence[JournalEntry]) -> None:
        self.by_id: dict[str, PageRevision] = {}
        self.latest: dict[str, PageRevision] = {}
        """By the name of each page that should exist."""
        self.last_page: dict[str, PageRevision] = {}
        """By memory: the revision that last added it."""
        self.pending_moves: dict[str, str] = {}
        """By memory: the page that it goes to, because a move was undone or made again."""
        self._outdated: set[str] = set()
        self._machines = machine_ids()
        self._edits: dict[str, FileChange] = {}
        self._written_here: set[str] = set()
        for entry in entries:
            if isinstance(entry, PageRevision):
                self._add(entry)
            elif isinstance(entry, FileChange) and entry.edit:
                self._edits[entry.id] = entry
            elif isinstance(entry, ChangeDecision) and (change := self._edits.get(entry.target)):
                for move in change.edit.moves if change.edit else ():
                    page = change.path if entry.state == "applied" else move.previous_path
                    if is_page_name(page):
                        self.pending_moves[move.memory] = page

    def _add(self, revision: PageRevision) -> None:
        self.by_id[revision.revision] = revision
        self._outdated.add(revision.parent or "")
        if parent := self.by_id.get(revision.parent or ""):
            self.latest.pop(parent.path, None)  # It may have been renamed.
        if revision.machine in self._machines:
            self._written_here.add(revision.path)
        if is_page_name(revision.path) and not revision.deleted:
            self.latest[revision.path] = revision
        for id in revision.added:
            self.last_page[id] = revision
            self.pending_moves.pop(id, None)

    def memory_ids(self, revision: str | None) -> set[str]:
        ids = set[str]()
        for step in reversed(list(self._lineage(revision))):
            ids.difference_update(step.removed)
            ids.update(step.added)
        return ids

    def is_current(self, revision: str) -> bool:
        return revision in self.by_id and revision not in self._outdated

    def was_written_here(self, name: str) -> bool:
        return name in self._written_here

    def own_edits_since(self, revisions: Sequence[str]) -> list[PageEdit]:
        """What the user did on this machine to a page at these revisions, or at later ones.

        There are some only if the page was saved from an old buffer, or brought back.
        """
        if not revisions or any(map(self.is_current, revisions)):
            return []
        edits = (change.edit for change in self._edits.values() if change.edit)
        later = set(revisions[:1])
        for revision in self.by_id.values():
            if revision.parent in later:
                later.add(revision.revision)
        return [
            edit
            for edit in edits
            if len(revisions) == 1 and edit.machine in self._machines and later & {*edit.ids}
        ]

    def next(
        self, parent: PageRevision | None, name: str, namespace: str, ids: Iterable[str]
    ) -> PageRevision:
        """Two machines that make the same change write the same page, which git can merge."""
        before, after = self.memory_ids(parent.revision if parent else None), set(ids)
        id = " ".join([parent.revision if parent else "", name, *sorted(after)])
        while (id := hashlib.sha256(id.encode()).hexdigest()[:12]) in self._outdated:
            pass
        first_name = (parent.first_path or parent.path) if parent else name
        return PageRevision(
            revision=id,
            path=name,
            machine=self._machines[0],
            namespace=namespace,
            parent=parent.revision if parent else None,
            first_path=first_name if first_name != name and is_page_name(first_name) else None,
            added=tuple(sorted(after - before)),
            removed=tuple(sorted(before - after)),
        )

    def _lineage(self, revision: str | None) -> Iterator[PageRevision]:
        seen = set()
        while revision in self.by_id and revision not in seen:
            seen.add(revision)
            yield (found := self.by_id[revision])
            revision = found.parent


def is_page_name(name: str) -> bool:
    """False for a name that was erased from the journal, or that leads out of the folder."""
    parts = name.replace("\\", "/").split("/")
    is_inside = parts[0] == TOPICS_FOLDER and not any(part[:1] in ("", ".") for part in parts)
    return is_inside and name.lower().endswith(".md")
