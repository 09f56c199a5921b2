"""Brings the index up to date with the files. Rows and byte offsets commit together."""

import json
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from hermesish.errors import StorageError
from hermesish.events import Message, Title
from hermesish.store import documents, jsonl
from hermesish.store.documents import Document
from hermesish.store.jsonl import Damage
from hermesish.store.sessions import parse_events
from hermesish.store.terms import terms
from hermesish.text import mask_secrets, one_line

_BATCH_SECONDS = 0.3


@dataclass
class _Source:
    path: str
    id: int | None = None
    stamp: str = ""
    offset: int = 0
    lines: int = 0
    checksum: int = 0
    title: str = ""
    started: str = ""
    updated: str = ""
    updated_epoch: float = 0
    messages: int = 0
    damage: str = "[]"


def catch_up(db: sqlite3.Connection, root: Path, warn: Callable[[str], None]) -> None:
    files = documents.source_files(root)
    known = {path: stamp for path, stamp in db.execute("SELECT path, stamp FROM sources")}  # noqa: C416
    pending = [path for path in known if path not in files]
    pending += [path for path, stat in files.items() if known.get(path) != _stamp(stat)]
    pending.sort(reverse=True)
    while pending:
        # Short transactions let other processes in during a long rebuild.
        with db:
            db.execute("BEGIN IMMEDIATE")
            deadline = time.monotonic() + _BATCH_SECONDS
            while pending and time.monotonic() < deadline:
                path = pending.pop()
                _update(db, root, path, files.get(path), warn)
    for path, damage in db.execute("SELECT path, damage FROM sources WHERE damage != '[]'"):
        for line, cause in json.loads(damage):
            warn(Damage(line, cause).describe(root / path))


def _stamp(stat: os.stat_result) -> str:
    return f"{stat.st_size} {stat.st_mtime_ns}"


def _update(
    db: sqlite3.Connection,
    root: Path,
    path: str,
    stat: os.stat_result | None,
    warn: Callable[[str], None],
) -> None:
    row = db.execute("SELECT * FROM sources WHERE path = ?", (path,)).fetchone()
    source = _Source(**row) if row else _Source(path)
    if stat is None:
        _remove(db, source)
        return
    if source.stamp == _stamp(stat):
        return
    try:
        data = (root / path).read_bytes()
    except OSError as error:
        warn(str(StorageError("read", root / path, error)))
        return
    is_session = documents.session_of(path) is not None
    if not (is_session and _only_grew(source, data)):
        _remove(db, source)
        source = _Source(path)
    if is_session:
        found = _read_on(source, data)
    else:
        found = list(documents.from_markdown(path, data, stat.st_mtime))
    source.stamp = _stamp(stat)
    values = asdict(source)
    columns, marks = ", ".join(values), ", ".join(f":{name}" for name in values)
    saved = db.execute(f"INSERT OR REPLACE INTO sources({columns}) VALUES ({marks})", values)
    _insert(db, saved.lastrowid, found)


def _only_grew(source: _Source, data: bytes) -> bool:
    """After a torn last line the file is read afresh: that line may have been finished since."""
    seen = data[: source.offset]
    return seen.endswith(b"\n") and zlib.crc32(seen) == source.checksum and jsonl.is_plain(data)


def _read_on(source: _Source, data: bytes) -> list[Document]:
    found: list[Document] = []
    damage = json.loads(source.damage)
    for event in parse_events(data[source.offset :], source.lines + 1):
        if isinstance(event, Damage):
            damage.append([event.line, event.cause])
            continue
        found += documents.from_event(event)
        if isinstance(event, Title):
            source.title = one_line(mask_secrets(event.text), 80)
        elif isinstance(event, Message) and event.role != "tool":
            if event.role == "user" and not source.title:
                source.title = one_line(mask_secrets(event.text), 60)
            source.messages += 1
            source.started = source.started or event.time
            source.updated, source.updated_epoch = event.time, event.moment.timestamp()
    source.offset, source.lines, source.checksum = len(data), data.count(b"\n"), zlib.crc32(data)
    source.damage = json.dumps(damage)
    return found


def _insert(db: sqlite3.Connection, source: int | None, found: Iterable[Document]) -> None:
    (last,) = db.execute("SELECT max(place) FROM documents WHERE source = ?", (source,)).fetchone()
    for place, it in enumerate(found, (last or 0) + 1):
        when = (it.time.isoformat(), it.time.timestamp())
        row = db.execute(
            "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (source, place, it.key, it.kind, it.role, it.name, *when, it.text),
        )
        db.execute(
            "INSERT INTO words(rowid, terms) VALUES (?, ?)",
            (row.lastrowid, " ".join(terms(it.text))),
        )


def _remove(db: sqlite3.Connection, source: _Source) -> None:
    rows = db.execute("SELECT id, text FROM documents WHERE source = ?", (source.id,)).fetchall()
    # A contentless FTS5 table must be told the terms that it is to forget.
    db.executemany(
        "INSERT INTO words(words, rowid, terms) VALUES ('delete', ?, ?)",
        ((id, " ".join(terms(text))) for id, text in rows),
    )
    db.execute("DELETE FROM documents WHERE source = ?", (source.id,))
    db.execute("DELETE FROM sources WHERE id = ?", (source.id,))
