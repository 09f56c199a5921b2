"""The SQLite file behind the index. A damaged or unusable file never stops a query."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from hermesish.files import make_private_folder

T = TypeVar("T")

# Raise it when the tables change, or how text is split, masked, tokenized or classified.
VERSION = 8
BUSY_SECONDS = 2.0

_SCHEMA = """
CREATE TABLE sources(
    id INTEGER PRIMARY KEY, path TEXT UNIQUE, stamp TEXT, offset INT, lines INT, checksum INT,
    title TEXT, started TEXT, updated TEXT, updated_epoch REAL, messages INT,
    last_message TEXT, origin TEXT,
    places INT, passages INT, terms INT, echoing INT, damage TEXT,
    titled INT, projects TEXT, about_project INT, has_work INT);
CREATE INDEX damaged_sources ON sources(path) WHERE damage != '[]';
CREATE INDEX source_sizes ON sources(passages, terms);
CREATE TABLE documents(
    id INTEGER PRIMARY KEY AUTOINCREMENT, source INT, place INT, part INT, key TEXT, kind TEXT,
    role TEXT, name TEXT, time TEXT, epoch REAL, length INT, echo INT, undone INT, digest INT,
    unembedded INT, lasting REAL, last_day TEXT, project TEXT, project_only INT, text TEXT);
CREATE UNIQUE INDEX documents_in_order ON documents(source, place, part);
CREATE INDEX documents_by_key ON documents(key);
CREATE INDEX documents_by_time ON documents(epoch);
CREATE INDEX documents_by_digest ON documents(digest);
CREATE INDEX documents_of_profile ON documents(lasting, epoch, key, digest)
    WHERE lasting IS NOT NULL AND NOT undone;
CREATE INDEX documents_with_dates ON documents(last_day) WHERE last_day IS NOT NULL;
CREATE INDEX future_requests ON documents(epoch, key, digest) WHERE kind = 'future_request';
CREATE INDEX documents_to_embed ON documents(epoch) WHERE unembedded;
CREATE INDEX documents_of_one_project ON documents(project) WHERE project_only;
CREATE TABLE errors(
    signature TEXT, source INT, key TEXT, time TEXT, epoch REAL, project TEXT, fix TEXT, ended INT);
CREATE INDEX errors_by_signature ON errors(signature);
CREATE INDEX errors_by_source ON errors(source);
CREATE TABLE repeat_keys(key INT, document INT, PRIMARY KEY(key, document)) WITHOUT ROWID;
CREATE INDEX repeat_keys_by_document ON repeat_keys(document);
CREATE TABLE speakers(name TEXT, source INT, PRIMARY KEY(name, source)) WITHOUT ROWID;
CREATE VIRTUAL TABLE words USING fts5(
    terms, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '+#'");
CREATE VIRTUAL TABLE vocabulary USING fts5vocab(words, row);
CREATE TABLE bitmaps(term TEXT, block INT, bits BLOB, UNIQUE(term, block));
CREATE TABLE blocks_with_bitmaps(count INT);
INSERT INTO blocks_with_bitmaps VALUES (0);
CREATE TABLE embedding_model(name TEXT);
CREATE TABLE vectors(
    id INTEGER PRIMARY KEY AUTOINCREMENT, digest INT UNIQUE, signs BLOB, intensity REAL,
    height INT, numbers BLOB);
CREATE INDEX vectors_by_intensity ON vectors(intensity, digest);
"""
_UNAVAILABLE = ("BUSY", "LOCKED", "FULL", "READONLY", "CANTOPEN", "PERM", "IOERR", "PROTOCOL")


class Database:
    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self._path = path
        self._warn = warn
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._in_memory = False
        self.discarded = 0
        """How many times the file has been deleted, to be rebuilt."""

    def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """A damaged file is recreated. If the file is unusable, a database in memory is used."""
        with self._lock:
            for _ in range(2):
                try:
                    return work(self._connect())
                except (sqlite3.DatabaseError, OSError) as error:
                    code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
                    if isinstance(error, OSError) or code.startswith(_UNAVAILABLE):
                        problem = f"Cannot use {self._path} ({error})"
                        self._warn(f"{problem}, so the logs are read instead.")
                        self.close()
                        self._in_memory = True
                    else:
                        self.discard()
            return work(self._connect())

    def discard(self) -> None:
        with self._lock:
            self.close()
            self.discarded += 1
            for suffix in ("", "-wal", "-shm"):
                with suppress(OSError):
                    self._path.with_name(self._path.name + suffix).unlink()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection, self._in_memory = None, False

    def _connect(self) -> sqlite3.Connection:
        if self._connection and not self._in_memory and self._inode != self._current_inode():
            self.close()
        if self._connection:
            return self._connection
        if not self._in_memory:
            make_private_folder(self._path.parent)
            # Only if it is new: closing a file drops this process's SQLite locks on it.
            with suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
        self._connection = connection = sqlite3.connect(
            ":memory:" if self._in_memory else self._path,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        self._inode = self._current_inode()
        connection.execute("PRAGMA synchronous = NORMAL")
        if connection.execute("PRAGMA user_version").fetchone()[0] != VERSION:
            _create_tables(connection)
        return connection

    def _current_inode(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except OSError:
            return None


def _create_tables(connection: sqlite3.Connection) -> None:
    # Switching to WAL ignores the busy timeout, and another new process may be doing the same.
    with suppress(sqlite3.OperationalError):
        connection.execute("PRAGMA journal_mode = WAL")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version == VERSION:
            return
        if version:
            raise sqlite3.DatabaseError("the index is from another version")
        for statement in _SCHEMA.split(";"):
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {VERSION}")
