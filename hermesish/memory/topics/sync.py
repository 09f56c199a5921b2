"""Keeps the pages and the journal in step: the user's edits first, then what the journal adds."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from hermesish.errors import HermesishError, StorageError
from hermesish.files import replace_file
from hermesish.memory.long_term import LongTermMemory
from hermesish.memory.state import affects_pages
from hermesish.memory.topics.edits import EditFinder, Findings
from hermesish.memory.topics.folder import PageFile, deleted_pages, find_bases, read_pages
from hermesish.memory.topics.revisions import Revisions
from hermesish.memory.topics.writer import PageWriter
from hermesish.schema.journal import FileChange, JournalEntry, MemoriesAdded, PageEdit
from hermesish.store.file_history import HistoryItem
from hermesish.store.machine import machine_id
from hermesish.store.markdown import TOPICS_FOLDER

LARGE_DELETION = 5

_MAX_ATTEMPTS = 5
_SAVE_GAP_SECONDS = 0.1
_REMINDER_PERIOD = timedelta(days=1)


class TopicPages:
    def __init__(self, root: Path, memory: LongTermMemory, warn: Callable[[str], None]) -> None:
        self._root = root
        self._memory = memory
        self._warn = warn
        self._cache_file = root / ".cache" / "topics"
        self._journal_digest: tuple[Sequence[JournalEntry], str] = ((), "")
        self._synced_journal: str | None = None
        self._unwritten = 0

    def sync(self) -> list[FileChange]:
        """Returns the user's edits that took effect. Problems are warnings."""
        changes: list[FileChange] = []
        try:
            if not self._is_in_step():
                with self._memory.journal.locked():
                    for _ in range(_MAX_ATTEMPTS):
                        if self._sync_once(changes):
                            break
        except HermesishError as error:
            self._warn(f"The pages in {TOPICS_FOLDER}/ are not up to date. {error}")
        self._synced_journal, self._unwritten = self._digest([]), 0
        for change in filter(is_large_deletion, changes):
            self._warn(deletion_notice(change))
        return changes

    @contextmanager
    def adding_one(self) -> Iterator[None]:
        """A program may add thousands in a loop, so pages are written at each 1% of growth."""
        if {page.digest for page in read_pages(self._root, self._warn)} != {*self._read_cache()[1]}:
            self.sync()
        yield
        self._unwritten += 1
        if self._unwritten * 100 >= len(self._memory.memory_state.memories):
            self.sync()

    def write_pending(self) -> None:
        """After work that may have changed memories. It reads no page if none has changed."""
        if self._synced_journal not in (None, self._digest([])):
            self.sync()

    def paths_by_title(self) -> dict[str, Path]:
        pages = read_pages(self._root, self._warn)
        return {PurePosixPath(page.name).stem.lower(): page.path for page in pages}

    def repeat_recent_deletions(self, history: Sequence[HistoryItem], now: datetime) -> None:
        """The first warning may have gone to a hook or a server, whose output nobody reads."""
        for change in (item.change for item in history if item.state == "applied"):
            if is_large_deletion(change) and now - change.created_at < _REMINDER_PERIOD:
                retired = self._memory.memory_state.retired
                if change.edit and any(id in retired for id in change.edit.retired):
                    self._warn(deletion_notice(change))

    def _is_in_step(self) -> bool:
        pages = read_pages(self._root, self._warn)
        if not pages and not self._memory.memory_state.memories:
            return True
        return self._read_cache()[0] == self._digest([page.digest for page in pages])

    def _sync_once(self, changes: list[FileChange]) -> bool:
        """False if a page was saved meanwhile."""
        journal, unchanged = self._memory.journal, self._read_cache()[1]
        revisions = Revisions(journal.entries())
        pages, deleted = self._read(revisions, unchanged)
        if deleted:  # Some editors rename a file while they save it.
            time.sleep(_SAVE_GAP_SECONDS)
            pages, deleted = self._read(revisions, unchanged)
        if deleted and not pages and not (self._root / TOPICS_FOLDER).is_dir():
            self._warn(
                f"{self._root / TOPICS_FOLDER} was missing, so it is written again from the "
                "journal. To retire memories, delete their lines or their pages."
            )
            deleted = []
        findings = EditFinder(self._memory, revisions, pages, self._warn).find(deleted)
        entries = journal.append_all(_journal_entries(findings))
        changes += (entry for entry in entries if isinstance(entry, FileChange))
        writer = PageWriter(self._root, self._memory.memory_state, revisions, findings, self._warn)
        try:
            writer.write(pages, deleted)
        finally:
            # After the pages: a revision that no page had would make its lines look deleted.
            journal.append_all(writer.written)
        self._write_cache(writer)
        return not writer.was_overtaken

    def _read(
        self, revisions: Revisions, unchanged: dict[str, str]
    ) -> tuple[list[PageFile], list[PageFile]]:
        pages = read_pages(self._root, self._warn)
        find_bases(pages, revisions, unchanged, self._memory.memory_state)
        return pages, deleted_pages(self._root, pages, revisions, set(unchanged.values()))

    def _digest(self, page_digests: list[str]) -> str:
        if (entries := self._memory.journal.entries()) is not self._journal_digest[0]:
            ids = " ".join(entry.id for entry in entries if affects_pages(entry))
            self._journal_digest = entries, hashlib.sha256(ids.encode()).hexdigest()
        whole = " ".join([self._journal_digest[1], *sorted(page_digests)])
        return hashlib.sha256(whole.encode()).hexdigest()

    def _read_cache(self) -> tuple[str, dict[str, str]]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(self._cache_file.read_bytes())
            return record["digest"], dict(record["pages"])
        return "", {}

    def _write_cache(self, writer: PageWriter) -> None:
        """It holds hashes only, so an erase has nothing to remove from it."""
        is_done = writer.is_complete and not writer.was_overtaken
        digest = self._digest(list(writer.in_order)) if is_done else ""
        if (digest, writer.in_order) != self._read_cache():
            record = {"digest": digest, "pages": writer.in_order}
            with suppress(StorageError):
                replace_file(self._cache_file, json.dumps(record).encode())


def _journal_entries(findings: dict[PageFile, Findings]) -> list[JournalEntry]:
    """A change for each page. A large deletion from several is one change, to be undone at once."""
    entries: list[JournalEntry] = []
    shortened = [page for page, found in findings.items() if found.retired]
    retired = [id for page in shortened for id in findings[page].retired]
    is_large = len(retired) >= LARGE_DELETION or all(page.data is None for page in shortened)
    is_shared = is_large and len(shortened) > 1
    for page, found in findings.items():
        found = replace(found, retired=[]) if is_shared else found
        if found.drafts:
            entries.append(MemoriesAdded(memories=tuple(found.drafts)))
        if found.drafts or found.retired or found.restored or found.moves:
            entries.append(_change(page.name, [page], found))
    if is_shared:
        entries.append(_change(f"{TOPICS_FOLDER}/", shortened, Findings(retired=retired)))
    return entries


def _change(name: str, pages: list[PageFile], found: Findings) -> FileChange:
    reworded = sum(bool(draft.supersedes) for draft in found.drafts)
    counts = {
        "reworded": reworded,
        "added": len(found.drafts) - reworded,
        "moved in": len(found.moves),
        "brought back": len(found.restored),
        "retired": len(found.retired),
    }
    done = [f"{verb} {_memories(count)}" for verb, count in counts.items() if count]
    is_emptied = found.retired and not (found.ids or found.refused)
    edit = PageEdit(
        machine=machine_id(),
        ids=tuple(page.parent.revision for page in pages if page.parent),
        added=tuple(draft.id for draft in found.drafts),
        retired=tuple(found.retired),
        restored=tuple(found.restored),
        moves=tuple(found.moves),
        emptied=bool(is_emptied),
    )
    return FileChange(path=name, by="user", reason=f"you {', '.join(done)}", edit=edit)


def is_large_deletion(change: FileChange) -> bool:
    return bool(change.edit and (change.edit.emptied or len(change.edit.retired) >= LARGE_DELETION))


def deletion_notice(change: FileChange) -> str:
    count = len(change.edit.retired) if change.edit else 0
    return (
        f"Retired {_memories(count)} that {'was' if count == 1 else 'were'} deleted from "
        f"{change.path}. To undo that: hermesish history undo {change.id}, or /history in the chat."
    )


def _memories(count: int) -> str:
    return "1 memory" if count == 1 else f"{count:,} memories"
