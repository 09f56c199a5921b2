"""Applies recorded erases to what a sync or a restore brings, knowing only ids and fingerprints."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from hermesish.errors import StorageError
from hermesish.files import decode, read_bytes_or_none, replace_file
from hermesish.memory.erasure.fingerprints import ErasedLines, fingerprint
from hermesish.memory.erasure.log_lines import log_without
from hermesish.memory.erasure.text_matcher import remove_lines
from hermesish.memory.erasure.workspace_files import is_log, why_not_ours
from hermesish.memory.long_term import LongTermMemory
from hermesish.memory.topics.folder import read_pages
from hermesish.schema.journal import Erase, FileChange
from hermesish.store.documents import source_files
from hermesish.store.file_history import line_hash
from hermesish.store.rewrite import rewrite

COPY_FOLDERS = (".history/versions", ".history/context")
"""These hold copies of the Markdown files."""


class ReturningText:
    def __init__(self, root: Path, memory: LongTermMemory, warn: Callable[[str], None]) -> None:
        self._root = root
        self._memory = memory
        self._warn = warn
        self._checked_file = root / ".cache" / "erased"

    def erase(self) -> bool:
        """Check the files that changed since the last check. Returns whether to scrub the index."""
        if not self._memory.memory_state.erasures:
            return False
        applied, checked = self._last_check()
        has_new_erasure = applied != self._erasure_ids()
        stamps, changed = source_files(self._root) | self._page_stamps(), False
        erased_lines, kept = ErasedLines(self._memory.memory_state.erasures), set[str]()
        clean_log = partial(log_without, ids=self._memory.memory_state.erased_ids)
        for source, stamp in list(stamps.items()):
            if checked.get(source) == stamp and not has_new_erasure:
                continue
            if is_log(self._root / source):
                changed |= rewrite_existing(self._root, self._root / source, clean_log)
            elif erased_lines and (found := self._check_lines(source, erased_lines)):
                kept |= found
                del stamps[source]  # So that it is named again at the next start.
        if has_new_erasure := applied != self._erasure_ids():
            self._erase_from_copies(erased_lines, kept)
        if has_new_erasure or stamps != checked:
            record = {"erasures": self._erasure_ids(), "files": stamps}
            with suppress(StorageError):  # A read-only workspace is checked at each start.
                replace_file(self._checked_file, json.dumps(record).encode())
        return changed or has_new_erasure

    def _page_stamps(self) -> dict[str, str]:
        """Their memories are erased by id, but the user's prose among them is not."""
        if not any(erasure.lines for erasure in self._memory.memory_state.erasures):
            return {}
        pages = (page for page in read_pages(self._root, self._warn) if page.data)
        return {page.path.relative_to(self._root).as_posix(): page.digest for page in pages}

    def _check_lines(self, source: str, erased_lines: ErasedLines) -> set[str]:
        """Erase the lines that a merge brought back. Returns the erased lines that stay."""
        from hermesish.memory.erasure.git_history import is_back_from_merge

        path, kept, merged = self._root / source, set(), set()
        lines = decode(read_bytes_or_none(path) or b"").text.split("\n")
        for number, line in enumerate(lines, 1):
            if not (erasure := erased_lines.last_erasure(line)):
                continue
            if self._was_saved_again(line, erasure):
                kept.add(line)
            elif not why_not_ours(self._root, path) and is_back_from_merge(
                self._root, source, number, line, erasure.id
            ):
                merged.add(line)
                # Until this entry is committed, the same line can only have been typed again.
                marks = (fingerprint(line, erasure.salt),)
                self._memory.journal.append(Erase(ids=(), lines=marks, salt=erasure.salt))
                self._warn(f"A merge brought an erased line back to {path}. It is erased again.")
            else:
                kept.add(line)
                self._warn(
                    f"{path}, line {number}, was erased on {erasure.created_at:%Y-%m-%d} and is "
                    "back. If a sync brought it, forget it again. To keep it, reword it."
                )
        if merged:
            rewrite_existing(
                self._root, path, partial(without_lines, is_erased=merged.__contains__)
            )
        return kept

    def _was_saved_again(self, line: str, erasure: Erase) -> bool:
        return any(
            line_hash(line) in change.added and change.created_at >= erasure.created_at
            for change in self._memory.entries_of(FileChange)
        )

    def _erase_from_copies(self, erased_lines: ErasedLines, kept: Collection[str]) -> None:
        def is_erased(line: str) -> bool:
            return line not in kept and erased_lines.last_erasure(line) is not None

        for folder in COPY_FOLDERS if erased_lines else ():
            for path in filter(Path.is_file, (self._root / folder).glob("*")):
                rewrite_existing(self._root, path, partial(without_lines, is_erased=is_erased))

    def _last_check(self) -> tuple[list[str], dict[str, str]]:
        """The erases that were applied then, and the stamps of the files that were clean."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(self._checked_file.read_bytes())
            return record["erasures"], dict(record["files"])
        return [], {}

    def _erasure_ids(self) -> list[str]:
        return sorted(erasure.id for erasure in self._memory.memory_state.erasures)


def without_lines(data: bytes, is_erased: Callable[[str], object]) -> bytes:
    def select(lines: Sequence[str]) -> set[int]:
        return {index for index, line in enumerate(lines) if is_erased(line)}

    return remove_lines(data, select)[0]


def rewrite_existing(root: Path, path: Path, edit: Callable[[bytes], bytes | None]) -> bool:
    """Whether the file changed. One that needs no change is not locked."""
    data = read_bytes_or_none(path)
    if data is None or edit(data) == data:
        return False
    rewrite(root, path, lambda current: current and edit(current))
    return True
