"""Brings the index up to date with the files. Rows and byte offsets commit together."""

import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from hermesish.errors import StorageError
from hermesish.files import MAX_TEXT_BYTES, too_large_error
from hermesish.nlp.tokenizer import tokenize
from hermesish.schema.events import Event, LogLine, Message, Recall, SessionStart, Title, Undo
from hermesish.schema.journal import JournalEntry, MemoriesAdded
from hermesish.store import documents, jsonl
from hermesish.store.documents import SEARCH_TOOL, Document
from hermesish.store.jsonl import DamagedLine
from hermesish.store.logs import parse_lines
from hermesish.text import mask_secrets, one_line, split_passages

PASSAGE_CHARACTERS = 1000

_BATCH_SECONDS = 0.3
_MAX_EMBEDDED_PARTS = 8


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
    last_message: str = ""
    origin: str | None = None
    places: int = 0
    passages: int = 0
    terms: int = 0
    echoing: bool = False
    damage: str = "[]"


def catch_up(db: sqlite3.Connection, root: Path, warn: Callable[[str], None]) -> None:
    files = documents.source_files(root)
    known = dict(db.execute("SELECT path, stamp FROM sources"))
    pending = sorted({path for path, _ in files.items() ^ known.items()}, reverse=True)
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
            warn(DamagedLine(line, cause).describe(root / path))


def _update(
    db: sqlite3.Connection, root: Path, path: str, stamp: str | None, warn: Callable[[str], None]
) -> None:
    columns = list(_Source.__dataclass_fields__)
    row = db.execute(f"SELECT {', '.join(columns)} FROM sources WHERE path = ?", (path,)).fetchone()
    source = _Source(*row) if row else _Source(path)
    if stamp is None:
        _drop_vectors(db, _remove(db, source))
        return
    if source.stamp == stamp:
        return
    try:
        data, modified = (root / path).read_bytes(), (root / path).stat().st_mtime
    except OSError as error:
        warn(str(StorageError("read", root / path, error)))
        return
    is_log, removed = path.endswith(".jsonl"), []
    if not (is_log and _was_only_appended_to(source, data)):
        removed = _remove(db, source)
        source = _Source(path)
        source.id = db.execute("INSERT INTO sources(path) VALUES (?)", (path,)).lastrowid
    if is_log:
        _index_new_lines(db, source, data)
    elif len(data) > MAX_TEXT_BYTES:
        warn(f"{too_large_error(root / path)} It is left out until then.")
    else:
        _insert(db, source, documents.from_markdown(path, data, modified))
    _drop_vectors(db, removed)
    source.stamp = stamp
    changes = ", ".join(f"{name} = :{name}" for name in columns if name != "id")
    db.execute(f"UPDATE sources SET {changes} WHERE id = :id", vars(source))


def _was_only_appended_to(source: _Source, data: bytes) -> bool:
    """After a torn last line the file is read again: that line may have been finished since."""
    ends_at_line = data.endswith(b"\n", 0, source.offset) and jsonl.is_appendable(data)
    return ends_at_line and zlib.crc32(memoryview(data)[: source.offset]) == source.checksum


def _index_new_lines(db: sqlite3.Connection, source: _Source, data: bytes) -> None:
    damage, added = json.loads(source.damage), data[source.offset :]
    base: type[LogLine] = Event if documents.session_of(source.path) else JournalEntry
    for event in parse_lines(added, base, source.lines + 1):
        match event:
            case DamagedLine():
                damage.append([event.line, event.cause])
            case Message():
                _add_message(db, source, event)
            case MemoriesAdded():
                _insert(db, source, documents.from_memories(event))
            case SessionStart():
                source.origin = event.origin
            case Recall():
                source.echoing = True
            case Title():
                source.title = one_line(mask_secrets(event.text), 80)
            case Undo():
                db.execute(
                    "UPDATE documents SET undone = 1 WHERE source = :source AND place >= "
                    "(SELECT min(place) FROM documents INDEXED BY documents_by_key "
                    "WHERE key = :key AND source = :source)",
                    {"source": source.id, "key": event.target},
                )
    source.offset, source.checksum = len(data), zlib.crc32(added, source.checksum)
    source.lines += added.count(b"\n")
    source.damage = json.dumps(damage)


def _add_message(db: sqlite3.Connection, source: _Source, message: Message) -> None:
    searched = (message.role, message.name) == ("tool", SEARCH_TOOL)
    source.echoing = message.role != "user" and (source.echoing or searched)
    _insert(db, source, documents.from_message(message, echo=source.echoing))
    if message.role == "tool":
        return
    if message.name:
        db.execute("INSERT OR IGNORE INTO speakers VALUES (?, ?)", (message.name, source.id))
    if message.role == "user" and not source.title:
        source.title = one_line(mask_secrets(message.text), 60)
    source.messages += 1
    source.last_message = message.id
    source.started = source.started or message.time
    source.updated, source.updated_epoch = message.time, message.created_at.timestamp()


def _insert(db: sqlite3.Connection, source: _Source, docs: Iterable[Document]) -> None:
    for doc in docs:
        source.places += 1
        should_embed = doc.role != "tool" and doc.kind != "attachment"
        for part, text in enumerate(split_passages(doc.text, PASSAGE_CHARACTERS)):
            words = tokenize(text)
            row = db.execute(
                f"INSERT INTO documents VALUES (NULL, {'?, ' * 11} 0, ?, ?, ?, ?)",
                (
                    *(source.id, source.places, part, doc.key, doc.kind, doc.role, doc.name),
                    *(doc.time.isoformat(), doc.time.timestamp(), len(words), doc.echo),
                    *(_digest(text), should_embed and part < _MAX_EMBEDDED_PARTS),
                    *(doc.lasting(text), text),
                ),
            )
            terms = " ".join(words)
            db.execute("INSERT INTO words(rowid, terms) VALUES (?, ?)", (row.lastrowid, terms))
            source.passages += 1
            source.terms += len(words)


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _remove(db: sqlite3.Connection, source: _Source) -> list[int]:
    """Returns the digests of the texts that it held."""
    if source.id is None:
        return []
    query = "SELECT id, text, digest FROM documents WHERE source = ? ORDER BY id"
    rows = db.execute(query, (source.id,)).fetchall()
    # A contentless FTS5 table needs a row's terms to delete it.
    db.executemany(
        "INSERT INTO words(words, rowid, terms) VALUES ('delete', ?, ?)",
        ((id, " ".join(tokenize(text))) for id, text, _ in rows),
    )
    db.execute("DELETE FROM documents WHERE source = ?", (source.id,))
    db.execute("DELETE FROM speakers WHERE source = ?", (source.id,))
    db.execute("DELETE FROM sources WHERE id = ?", (source.id,))
    return [digest for _, _, digest in rows]


def _drop_vectors(db: sqlite3.Connection, digests: list[int]) -> None:
    """A text that is still there after an edit keeps its vector."""
    db.executemany(
        "DELETE FROM vectors WHERE digest = :digest "
        "AND NOT EXISTS (SELECT 1 FROM documents WHERE digest = :digest)",
        ({"digest": digest} for digest in digests),
    )
