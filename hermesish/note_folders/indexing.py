"""Keeps the index in step with the notes, and decides which of them a query may see."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from hermesish import paths
from hermesish.note_folders.reading import read_note
from hermesish.note_folders.scan import SUFFIXES, Scan, folder_path, scan_folders, source_name
from hermesish.store import note_sources
from hermesish.store.index import Index
from hermesish.store.note_sources import NoteUpdate
from hermesish.text import pluralize

if TYPE_CHECKING:
    from hermesish.permissions.patterns import ToolPattern

# The most that a turn waits for. A note costs about as much as this many bytes, beside its own.
_QUICK_BYTES, _BYTES_PER_NOTE = 100_000, 1000
_BATCH_BYTES = 10_000  # A turn that starts in the middle of a batch waits for it.
_MAX_PROBLEMS_REPORTED = 3


class NoteIndexer:
    def __init__(
        self,
        index: Index,
        workspace: Path,
        folders: Sequence[str],
        deny: Sequence[str],
        warn: Callable[[str], None],
    ) -> None:
        self.folders = list(dict.fromkeys(map(folder_path, folders)))
        self.scan = Scan()
        """The latest. Only the notes in it are found, whatever else the index still holds."""
        self._index = index
        self._own_folders = [workspace, paths.home()]
        self._deny = deny
        self._warn = warn
        self._problems_reported = 0

    def find_changes(self) -> list[str]:
        """The notes to index, the newest first, and then those to remove."""
        scan = scan_folders(self.folders, self._own_folders, self._warn)
        known = self._index.run(note_sources.stamps)
        for folder in scan.empty:
            if any(source.startswith(_prefix(folder)) for source in known):
                self._warn(f"{folder} is empty now. If it is on a drive, check that it is mounted.")
        for folder, reason in scan.unavailable.items():
            self._warn(
                f"The notes in {source_name(str(folder))} are left out until it can be read "
                f"({reason}). Check notes.folders, and that its drive is connected."
            )
        self.scan = scan
        changed = [source for source in scan.notes if known.get(source) != self._stamp(source)]
        changed.sort(key=lambda source: scan.notes[source].modified, reverse=True)
        # A drive will be back, and its notes need not be embedded again then.
        kept = tuple(map(_prefix, scan.unavailable))
        gone = sorted(known.keys() - scan.notes.keys())
        return changed + [source for source in gone if not source.startswith(kept)]

    def apply_quick_part(self, changes: Sequence[str]) -> list[str]:
        """Apply as many as a turn can wait for, and return the rest."""
        quick, rest, room = [], [], _QUICK_BYTES
        for source in changes:
            if (cost := self._cost(source)) <= room:
                quick.append(source)
                room -= cost
            else:
                rest.append(source)
        for _ in self.apply(quick):
            pass
        return rest

    def apply(self, changes: Sequence[str]) -> Iterator[int]:
        """Yields how many are left after each batch. The index is locked only to store one."""
        batch, size = [], 0
        for done, source in enumerate(changes, 1):
            batch.append(self._read(source))
            size += self._cost(source)
            if size >= _BATCH_BYTES or done == len(changes):
                self._index.run(partial(note_sources.store, updates=batch))
                batch, size = [], 0
                yield len(changes) - done

    def is_visible(self, source: str) -> bool:
        return source in self.scan.notes and not self._is_denied(source)

    def was_deleted(self) -> bool:
        """Whether the index has lost its notes, as when .cache/ is deleted."""
        return bool(self.scan.notes) and not self._index.run(note_sources.has_any)

    def covers(self, path: Path) -> bool:
        """Whether this real path is a note's, or would be."""

        def is_in(folders: Sequence[Path]) -> bool:
            return any(path.is_relative_to(folder.resolve()) for folder in folders)

        is_markdown = path.suffix.lower() in SUFFIXES
        return (
            is_markdown
            and is_in([*self.folders, *self.scan.trees])
            and not is_in(self._own_folders)
        )

    def scan_with_ignored(self) -> Scan:
        return scan_folders(self.folders, self._own_folders, self._warn, with_ignored=True)

    def drop_outdated(self, matches: Callable[[str], bool]) -> bool:
        """Remove the notes whose indexed text matches, unless their files still read the same."""
        if not (known := self._index.run(note_sources.stamps)):
            return False
        self.find_changes()
        stale = [
            NoteUpdate(source)
            for source, stamp in known.items()
            if stamp != self._stamp(source)
            and matches(self._index.run(partial(note_sources.text_of, source=source)))
        ]
        self._index.run(partial(note_sources.store, updates=stale))
        return bool(stale)

    def problems(self) -> list[str]:
        found = self._index.run(note_sources.problems)
        return [problem for source, problem in found.items() if source in self.scan.notes]

    def describe(self) -> str:
        notes = self.scan.notes
        denied = sum(map(self._is_denied, notes))
        return (
            f"{pluralize(len(notes), 'note')} in {', '.join(map(paths.for_display, self.folders))}."
            + f" {denied:,} left out by tools.deny." * bool(denied)
        )

    def _read(self, source: str) -> NoteUpdate:
        if (note := self.scan.notes.get(source)) is None or self._is_denied(source):
            return NoteUpdate(source, self._stamp(source))
        documents, problem = read_note(source, note)
        self._problems_reported += bool(problem)
        if problem and self._problems_reported <= _MAX_PROBLEMS_REPORTED:
            self._warn(problem)
        elif problem:
            self._warn("More notes have such problems. `hermesish doctor` lists them.")
        return NoteUpdate(source, self._stamp(source), documents, problem)

    def _cost(self, source: str) -> int:
        note = self.scan.notes.get(source)
        return _BYTES_PER_NOTE + (note.size if note else _BYTES_PER_NOTE)

    def _stamp(self, source: str) -> str | None:
        note = self.scan.notes.get(source)
        return f"{note.stamp} {self._rules_hash}" if note else None

    def _is_denied(self, source: str) -> bool:
        """A relative pattern starts from the note's folder in the settings."""
        if not self._rules or (note := self.scan.notes.get(source)) is None:
            return False
        from hermesish.permissions.patterns import Call

        return any(rule.forbids(Call("read_file", note.path, note.folder)) for rule in self._rules)

    @cached_property
    def _rules(self) -> "list[ToolPattern]":
        if not self._deny:
            return []
        from hermesish.permissions.patterns import ToolPattern

        return [rule for rule in map(ToolPattern.parse, self._deny) if rule.may_forbid("read_file")]

    @cached_property
    def _rules_hash(self) -> str:
        """Part of each stamp, because checking every note at each scan would be slow."""
        rules = repr(sorted(rule.text for rule in self._rules))
        return hashlib.sha256(rules.encode()).hexdigest()[:8]


def _prefix(folder: Path) -> str:
    return f"{source_name(folder.as_posix())}/"
