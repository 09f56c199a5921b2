"""The index. It is brought up to date with the files before each query."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from hermesish.store.database import Database
from hermesish.store.folder_watch import FolderWatch
from hermesish.store.indexer import WorkReaders, catch_up
from hermesish.store.reader import IndexReader

T = TypeVar("T")

# Fewer files than this are all looked at within a few milliseconds.
MIN_FILES_TO_WATCH = 1000


class Index(Database):
    def __init__(self, root: Path, warn: Callable[[str], None]) -> None:
        super().__init__(root / ".cache" / "index.db", warn)
        self._root = root
        self._caught_up: sqlite3.Connection | None = None
        self._watch: FolderWatch | None = None
        self._work_readers: WorkReaders = {}
        self._unreadable: set[str] = set()

    def read(self, query: Callable[[IndexReader], T], *, fresh: bool = True) -> T:
        """Without `fresh`, the files are not checked again after an earlier query."""

        def run(db: sqlite3.Connection) -> T:
            if fresh or db is not self._caught_up:
                logs, self._caught_up = self._changed_logs(db), None
                self._unreadable = catch_up(db, self._root, self._warn, logs, self._work_readers)
                self._caught_up = db
            return query(IndexReader(db))

        return self.run(run)

    def catch_up(self) -> None:
        self.read(lambda _: None)

    def rebuild(self) -> int:
        self.discard()
        return self.read(IndexReader.size)

    def scrub(self) -> None:
        """Leave no trace of removed text: FTS5 keeps deleted terms until it is optimised."""

        def work(reader: IndexReader) -> bool:
            reader.db.execute("INSERT INTO words(words) VALUES ('optimize')")
            reader.db.execute("VACUUM")
            was_in_use, pages, _ = reader.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            return not was_in_use and pages == 0  # A database in memory gives -1.

        if not self.read(work):
            self.discard()

    def close(self) -> None:
        with self._lock:
            self._stop_watching()
            super().close()

    def _changed_logs(self, db: sqlite3.Connection) -> set[str] | None:
        """Those that may have changed since the last catch-up, or None if any may have."""
        if self._watch and db is self._caught_up and (names := self._watch.changed()) is not None:
            logs = {f"sessions/{name}" for name in names if name.endswith(".jsonl")}
            return logs | self._unreadable
        self._stop_watching()
        if db.execute("SELECT count(*) FROM sources").fetchone()[0] >= MIN_FILES_TO_WATCH:
            with suppress(OSError):
                self._watch = FolderWatch(self._root / "sessions")
        return None

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.close()
        self._watch = None
