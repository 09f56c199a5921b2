"""The memory journal: a file for each machine, so that synced folders never conflict."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from heapq import merge
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from hermesish.errors import StorageError
from hermesish.schema.events import Clock, stamped, to_record
from hermesish.schema.journal import JournalEntry
from hermesish.store import jsonl
from hermesish.store.jsonl import DamagedLine
from hermesish.store.locks import write_lock
from hermesish.store.logs import parse_lines
from hermesish.store.machine import machine_id

E = TypeVar("E", bound=JournalEntry)


class _File(Struct, frozen=True):
    stamp: tuple[int, int]
    data: bytes
    entries: list[JournalEntry]


class Journal:
    def __init__(self, root: Path, clock: Clock, warn: Callable[[str], None]) -> None:
        self._root = root
        self._clock = clock
        self._warn = warn
        self._lock = threading.Lock()
        self._files: dict[Path, _File] = {}
        self._merged: list[JournalEntry] = []

    def append(self, entry: E) -> E:
        return self.append_all([entry])[0]

    def append_all(self, entries: Sequence[E]) -> list[E]:
        """In one write."""
        path = self._root / "journal" / f"{machine_id()}.jsonl"
        written = [stamped(entry, self._clock()) for entry in entries]
        if written:
            with write_lock(self._root):
                jsonl.append(path, map(to_record, written))
        return written

    def locked(self) -> AbstractContextManager[None]:
        """No other writer appends while this is held."""
        return write_lock(self._root)

    def entries(self) -> list[JournalEntry]:
        """Every machine's, in order of time. It is the same list until a file changes."""
        with self._lock:
            paths = sorted((self._root / "journal").glob("*.jsonl"))
            files = {path: self._read(path) for path in paths}
            if [*map(id, files.values())] != [*map(id, self._files.values())]:
                self._merged = _merged([file.entries for file in files.values()])
            self._files = files
            return self._merged

    def _read(self, path: Path) -> _File:
        before = self._files.get(path, _File((0, 0), b"", []))
        try:
            stat = path.stat()
            if (stamp := (stat.st_size, stat.st_mtime_ns)) == before.stamp:
                return before
            data = path.read_bytes()
        except OSError as error:
            self._warn(str(StorageError("read", path, error)))
            return before
        ended_at_line = before.data.endswith(b"\n") and jsonl.is_appendable(data)
        grew = ended_at_line and data.startswith(before.data)
        seen, entries = (before.data, list(before.entries)) if grew else (b"", [])
        for item in parse_lines(data[len(seen) :], JournalEntry, seen.count(b"\n") + 1):
            if isinstance(item, DamagedLine):
                self._warn(item.describe(path))
            else:
                entries.append(item)
        return _File(stamp, data, entries)


def _merged(files: list[list[JournalEntry]]) -> list[JournalEntry]:
    """Each file keeps its own order, even where its machine's clock went back."""
    in_order = files[0] if len(files) == 1 else merge(*files, key=lambda entry: entry.created_at)
    return list({entry.id: entry for entry in in_order}.values())
