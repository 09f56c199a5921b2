"""Looks single entries up in a data file that is too large to parse at every start.

The entries are copied once into an SQLite file in the user's cache folder.
"""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from hermesish import paths
from hermesish.errors import HermesishError
from hermesish.files import delete_file, replace_file

Value = TypeVar("Value")

_QUERY = "SELECT value FROM entries WHERE key = ?"


class CachedTable(Generic[Value]):
    def __init__(self, name: str, source: Path, read: Callable[[], Iterable[tuple[bytes, Value]]]):
        """`read` gives the keys and values of the file `source`."""
        self._name = name
        self._read = read
        self._version = f"{(stat := source.stat()).st_size}-{stat.st_mtime_ns}"
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None

    @property
    def file(self) -> Path:
        return paths.cache().absolute() / "tables" / f"{self._name}-{self._version}.db"

    def get(self, key: bytes) -> Value | None:
        with self._lock:
            try:
                self._db = self._db or self._open()
                row = self._db.execute(_QUERY, (key,)).fetchone()
            except sqlite3.DatabaseError:  # The file is missing or damaged.
                self._db = self._build()
                row = self._db.execute(_QUERY, (key,)).fetchone()
        return row[0] if row else None

    def _open(self) -> sqlite3.Connection:
        address = f"{self.file.as_uri()}?mode=ro&immutable=1"
        return sqlite3.connect(address, uri=True, check_same_thread=False)

    def _build(self) -> sqlite3.Connection:
        db = sqlite3.connect(":memory:", check_same_thread=False)
        with db:
            db.execute("CREATE TABLE entries(key BLOB PRIMARY KEY, value) WITHOUT ROWID")
            db.executemany("INSERT INTO entries VALUES (?, ?)", self._read())
        with suppress(HermesishError, OSError):  # With a read-only cache, each process builds one.
            # One other is kept, so that two installations do not keep replacing each other's.
            others = sorted(self.file.parent.glob(f"{self._name}-*.db"), key=os.path.getmtime)
            for outdated in others[:-1]:
                delete_file(outdated)
            replace_file(self.file, db.serialize())
        return db
