"""Erasing, the only operation that rewrites logs. After a crash, every step is safe to repeat."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hermesish.errors import HermesishError, StorageError
from hermesish.files import delete_file, replace_file
from hermesish.memory.erasure.fingerprints import MAX_FINGERPRINTS, fingerprint
from hermesish.memory.erasure.log_lines import log_without
from hermesish.memory.erasure.own_notes import notes_holding
from hermesish.memory.erasure.page_lines import is_page, page_without
from hermesish.memory.erasure.plan import ErasurePlan, plan_erasure
from hermesish.memory.erasure.report import files_left
from hermesish.memory.erasure.returning_text import ReturningText, rewrite_existing
from hermesish.memory.erasure.stored_keys import add_keys_to_plan, erase_keys
from hermesish.memory.erasure.text_matcher import HashMatcher, Matcher, TextMatcher, remove_lines
from hermesish.memory.erasure.workspace_files import all_files, is_binary, is_log, why_not_ours
from hermesish.memory.long_term import LongTermMemory
from hermesish.memory.topics.folder import remove_empty_folders
from hermesish.memory.topics.sync import TopicPages
from hermesish.note_folders.folders import NoteFolders
from hermesish.schema.events import Event, new_id, to_record
from hermesish.schema.journal import Erase
from hermesish.store import jsonl
from hermesish.store.index import Index
from hermesish.store.locks import write_lock
from hermesish.store.logs import parse_lines
from hermesish.store.pictures import is_picture_file

_MAX_PASSES = 5

MatcherForFile = Callable[[str], Matcher]


class Eraser:
    def __init__(
        self,
        root: Path,
        memory: LongTermMemory,
        index: Index,
        warn: Callable[[str], None],
        notes: NoteFolders,
        pages: TopicPages,
    ) -> None:
        self._pages = pages
        self._root = root
        self._memory = memory
        self._index = index
        self._warn = warn
        self._notes = notes
        self._pending_folder = root / ".cache" / "erasing"
        self._returning_text = ReturningText(root, memory, warn)

    def preview(self, texts: Sequence[str]) -> ErasurePlan:
        # Every start makes an Eraser, and checkpoints are slow to import.
        from hermesish.memory.erasure.checkpoint_copies import add_checkpoints_to_plan

        self._pages.sync()
        state = self._memory.memory_state
        memories = state.memories | state.undone | state.retired
        plan = plan_erasure(self._root, texts, memories.values())
        add_checkpoints_to_plan(self._root, plan)
        add_keys_to_plan(plan)
        if indexer := self._notes.indexer:
            matcher = TextMatcher(plan.texts)
            plan.left += notes_holding(indexer, matcher)
            # Once the user has edited a note, the index may be all that still holds the text.
            if indexer.drop_outdated(matcher.is_in) or (indexer.folders and not plan.matches):
                self._index.scrub()
        return plan

    def erase(self, plan: ErasurePlan) -> None:
        """Until it is done, a file holds the ids and hashes that would finish it after a crash."""
        from hermesish.memory.erasure.checkpoint_copies import erase_from_checkpoints

        matcher = TextMatcher(plan.texts)
        erase_from_checkpoints(self._root, matcher)  # First: hashes would not find it in those.
        erase_keys(plan)
        entry = self._journal_entry(plan, matcher)
        pending = self._pending_folder / f"{new_id()}.json"
        saved = {"ids": entry.ids, "lines": entry.lines, "salt": entry.salt, "files": entry.files}
        with write_lock(self._root):
            replace_file(pending, json.dumps(saved | {"hashes": sorted(plan.hashes)}).encode())
            self._memory.journal.append(entry)
        try:
            self._apply(pending, plan.ids, lambda _: matcher)
        except HermesishError:
            if plan.left:  # No report will follow.
                self._warn(files_left(plan))
            raise

    def catch_up(self) -> None:
        """Finish an erase that was interrupted, and apply past ones to what a sync has brought."""
        for pending in sorted(self._pending_folder.glob("*.json")):
            with self._warning_on_failure():
                self._resume(pending)
        with self._warning_on_failure():
            if self._returning_text.erase():
                self._index.scrub()

    def without_erased(self, events: Sequence[Event]) -> list[Event]:
        """For a log that is only in memory, and may hold copies of stored records."""
        ids = self._memory.memory_state.erased_ids
        data = log_without(jsonl.encode(map(to_record, events)), ids)
        return [line for line in parse_lines(data, Event) if isinstance(line, Event)]

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except HermesishError as error:
            self._warn(f"An erase is not finished yet. {error}")

    def _journal_entry(self, plan: ErasurePlan, matcher: Matcher) -> Erase:
        # With one salt for the workspace, a line is hashed once however many erases there are.
        salts = (erasure.salt for erasure in self._memory.memory_state.erasures)
        salt = next(filter(None, salts), new_id()) if plan.lines else ""
        whole_files = ("earlier version", "picture")
        copies = {match.source for match in plan.matches if match.what in whole_files}
        return Erase(
            ids=tuple(sorted(plan.ids)),
            lines=tuple(fingerprint(line, salt) for line in plan.lines[:MAX_FINGERPRINTS]),
            salt=salt,
            files=tuple(
                sorted(name for name in copies if is_picture_file(name) or not matcher.is_in(name))
            ),
        )

    def _resume(self, pending: Path) -> None:
        try:
            with write_lock(self._root):
                saved = json.loads(pending.read_bytes())
                entry = msgspec.convert(saved, Erase)
                erasures = self._memory.memory_state.erasures
                if entry not in (replace(erasure, id="", time="") for erasure in erasures):
                    self._memory.journal.append(entry)
        except (FileNotFoundError, ValueError):
            return
        if "texts" in saved:  # Earlier releases saved the text itself.
            self._apply(pending, set(entry.ids), lambda _: TextMatcher(saved["texts"]))
        else:
            self._apply(pending, set(entry.ids), partial(HashMatcher, set(saved.get("hashes", ()))))

    def _apply(self, pending: Path, ids: Collection[str], matcher_for: MatcherForFile) -> None:
        visited, failures = dict[Path, tuple[int, ...]](), list[HermesishError]()
        # Each Erase entry makes other processes reload. The next pass finds what they wrote before.
        for _ in range(_MAX_PASSES):
            if not self._rewrite(matcher_for, ids, visited, failures):
                break
            self._memory.journal.append(Erase(ids=()))
        for erasure in self._memory.memory_state.erasures:
            for name in filter(is_picture_file, erasure.files):
                try:
                    delete_file(self._root / name)
                except StorageError as error:
                    failures.append(error)
        if not failures:
            self._pages.sync()
            self._returning_text.erase()
        self._index.scrub()
        if failures:
            raise HermesishError(
                "\n".join(
                    [*map(str, failures), "The rest is erased. Each start tries these again."]
                )
            )
        with write_lock(self._root):
            for leftover in (pending, *self._pending_folder.glob(".*.tmp")):
                delete_file(leftover)

    def _rewrite(
        self,
        matcher_for: MatcherForFile,
        ids: Collection[str],
        visited: dict[Path, tuple[int, ...]],
        failures: list[HermesishError],
    ) -> bool:
        """Whether anything changed. Files unchanged since `visited` are skipped."""

        def without_text(path: Path, data: bytes) -> bytes | None:
            matcher = matcher_for(path.relative_to(self._root).as_posix())
            if is_log(path):
                return log_without(data, ids, matcher)
            if is_binary(path, data):
                return data
            if is_page(self._root, path, data):
                return page_without(data, matcher, ids)
            return remove_lines(data, matcher.lines_in)[0]

        changed = False
        for path in all_files(self._root):
            # The plan has named a file that cannot be read.
            if why_not_ours(self._root, path) or not os.access(path, os.R_OK):
                continue
            with suppress(FileNotFoundError):
                stat = path.stat()
                if visited.get(path) == (version := (stat.st_ino, stat.st_size, stat.st_mtime_ns)):
                    continue
                visited[path] = version
                try:
                    changed |= rewrite_existing(self._root, path, partial(without_text, path))
                    remove_empty_folders(self._root, path)
                except StorageError as error:
                    failures.append(error)
        return changed
