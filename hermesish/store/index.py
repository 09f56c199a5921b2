"""Questions to the index. Each is answered from the files as they are now."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from hermesish.records import SessionInfo
from hermesish.store.database import Database
from hermesish.store.documents import session_of
from hermesish.store.indexer import catch_up

T = TypeVar("T")

_COLUMNS = "d.id, s.path, d.place, d.key, d.kind, d.role, d.name, d.time, d.text"
_ROWS = f"SELECT {_COLUMNS} FROM documents d JOIN sources s ON s.id = d.source"


@dataclass(frozen=True, slots=True)
class Row:
    id: int
    source: str
    place: int
    key: str
    kind: str
    role: str | None
    name: str | None
    iso_time: str
    text: str

    @property
    def session(self) -> str | None:
        return session_of(self.source)

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.iso_time)


class Reader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def matching(self, terms: Sequence[str], limit: int) -> list[tuple[Row, float]]:
        """Documents with any of the terms, best BM25 first."""
        rows = self._db.execute(
            f"SELECT {_COLUMNS}, -rank FROM words JOIN documents d ON d.id = words.rowid "
            "JOIN sources s ON s.id = d.source WHERE words MATCH ? AND d.kind != 'summary' "
            "ORDER BY rank LIMIT ?",
            (" OR ".join(f'"{term}"' for term in terms), limit),
        )
        return [(Row(*row[:-1]), row[-1]) for row in rows]

    def containing(self, text: str, limit: int) -> list[Row]:
        """A scan, for what is no whole term: punctuation, emoji, part of a word."""
        where = "instr(lower(d.text), lower(?)) AND d.kind != 'summary'"
        return self._rows(f"WHERE {where} ORDER BY d.epoch DESC LIMIT ?", text, limit)

    def by_key(self, key: str) -> Row | None:
        return next(iter(self._rows("WHERE d.key = ? ORDER BY s.path LIMIT 1", key)), None)

    def around(self, row: Row, before: int, after: int) -> list[Row]:
        where = "s.path = ? AND d.place BETWEEN ? AND ? AND d.kind != 'summary'"
        span = (row.place - before, row.place + after)
        return self._rows(f"WHERE {where} ORDER BY d.place", row.source, *span)

    def last_typed(self, limit: int) -> list[str]:
        rows = self._rows("WHERE d.role = 'user' ORDER BY d.epoch DESC LIMIT ?", limit)
        return list(dict.fromkeys(row.text for row in rows))

    def sessions(self) -> list[SessionInfo]:
        rows = self._db.execute(
            "SELECT * FROM sources WHERE messages > 0 ORDER BY updated_epoch DESC, path DESC"
        )
        return [
            SessionInfo(
                id=session_of(row["path"]) or "",
                title=row["title"],
                started=datetime.fromisoformat(row["started"]).astimezone(),
                updated=datetime.fromisoformat(row["updated"]).astimezone(),
                messages=row["messages"],
            )
            for row in rows
        ]

    def size(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM documents").fetchone()[0])

    def _rows(self, clause: str, *values: object) -> list[Row]:
        return [Row(*row) for row in self._db.execute(f"{_ROWS} {clause}", values)]


class Index:
    def __init__(self, root: Path, warn: Callable[[str], None]) -> None:
        self._root = root
        self._warn = warn
        self._database = Database(root / ".cache" / "index.db", warn)

    def read(self, question: Callable[[Reader], T]) -> T:
        def answer(db: sqlite3.Connection) -> T:
            catch_up(db, self._root, self._warn)
            return question(Reader(db))

        return self._database.run(answer)

    def catch_up(self) -> None:
        self.read(lambda _: None)

    def rebuild(self) -> int:
        self._database.discard()
        return self.read(Reader.size)

    def scrub(self) -> None:
        """Leave no trace of removed text: FTS5 keeps deleted terms until it is optimised."""

        def work(db: sqlite3.Connection) -> None:
            catch_up(db, self._root, self._warn)
            db.execute("INSERT INTO words(words) VALUES ('optimize')")
            db.execute("VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        self._database.run(work)

    def close(self) -> None:
        self._database.close()
