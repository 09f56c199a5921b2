"""Brings the index up to date with the files. Rows and byte offsets commit together."""

import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from hermesish.errors import StorageError
from hermesish.files import MAX_TEXT_BYTES, too_large_error
from hermesish.nlp.project_references import is_about_project, reply_is_about_project
from hermesish.nlp.tokenizer import tokenize
from hermesish.schema.events import (
    ERASED,
    Event,
    FolderChanged,
    LogLine,
    Message,
    Recall,
    SessionStart,
    Title,
    Undo,
    known,
)
from hermesish.schema.journal import JournalEntry, MemoriesAdded
from hermesish.store import documents, jsonl, postings
from hermesish.store.documents import SEARCH_TOOL, Document
from hermesish.store.jsonl import DamagedLine
from hermesish.store.logs import parse_lines
from hermesish.store.work.errors import replace_errors
from hermesish.store.work.records import read_work
from hermesish.text import mask_secrets, one_line

PASSAGE_CHARACTERS = 1000
IS_OWN_NOTE = "(path GLOB '/*' OR path GLOB '?:/*')"
"""`is_own_note` as a condition on `sources`."""

_BATCH_SECONDS = 0.3
_MAX_EMBEDDED_PARTS = 8
# Records of work lie before a session's messages, so that they are no message's neighbours.
_FIRST_WORK_PLACE = -(10**9)


class _Source(Struct):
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
    titled: bool = False
    """The title was given, and is not the start of the first message."""
    projects: str = "[]"
    """Those in which the session has run, the present one last."""
    about_project: bool = False
    has_work: bool = False

    @property
    def project(self) -> str | None:
        return next(reversed(json.loads(self.projects)), None)

    def enter(self, project: str | None) -> None:
        others = [other for other in json.loads(self.projects) if other != project]
        self.projects = json.dumps([*others, project] if others or project else [])


def catch_up(
    db: sqlite3.Connection, root: Path, warn: Callable[[str], None], logs: Collection[str] | None
) -> set[str]:
    """`logs` are the only session logs that may have changed. Returns the unreadable files."""
    files, unreadable = documents.source_files(root, logs), set()

    def update(path: str) -> None:
        if not _update(db, root, path, files.get(path), warn):
            unreadable.add(path)

    _write_each(db, {path for path, _ in files.items() ^ _stamps(db, logs).items()}, update)
    blocks = postings.full_blocks(db)
    if db.execute("SELECT count FROM blocks_with_bitmaps").fetchone()[0] < blocks:
        _write_each(db, postings.common_terms(db), partial(postings.store_bitmaps, db))
        db.execute("UPDATE blocks_with_bitmaps SET count = ?", (blocks,))
    query = f"SELECT path, damage FROM sources WHERE damage != '[]' AND NOT {IS_OWN_NOTE}"
    for path, damage in db.execute(query):
        for line, cause in json.loads(damage):
            warn(DamagedLine(line, cause).describe(root / path))
    return unreadable


def _stamps(db: sqlite3.Connection, logs: Collection[str] | None) -> dict[str, str]:
    query = f"SELECT path, stamp FROM sources WHERE NOT {IS_OWN_NOTE}"
    if logs is None:
        return dict(db.execute(query))
    # As ranges, so that SQLite skips the other logs. "0" is the character after "/".
    parts = "path < 'sessions/'", "path >= 'sessions0'", "path IN (SELECT value FROM json_each(?))"
    union = " UNION ALL ".join(f"{query} AND {part}" for part in parts)
    return dict(db.execute(union, (json.dumps(list(logs)),)))


def _write_each(db: sqlite3.Connection, items: Iterable[str], write: Callable[[str], None]) -> None:
    pending = sorted(items, reverse=True)
    while pending:
        # Short transactions let other processes in during a long rebuild.
        with db:
            db.execute("BEGIN IMMEDIATE")
            deadline = time.monotonic() + _BATCH_SECONDS
            while pending and time.monotonic() < deadline:
                write(pending.pop())


def _update(
    db: sqlite3.Connection, root: Path, path: str, stamp: str | None, warn: Callable[[str], None]
) -> bool:
    """False if the file cannot be read."""
    source = _load(db, path)
    if stamp is None:
        _drop_vectors(db, _remove(db, source))
        return True
    if source.stamp == stamp:
        return True
    try:
        data, modified = (root / path).read_bytes(), (root / path).stat().st_mtime
    except OSError as error:
        warn(str(StorageError("read", root / path, error)))
        return False
    is_log, removed = path.endswith(".jsonl"), []
    if not (is_log and _was_only_appended_to(source, data)):
        removed = _remove(db, source)
        source = _create(db, path)
    if is_log:
        _index_new_lines(db, source, data)
        removed += _index_work(db, source, data) if source.has_work else []
    elif len(data) > MAX_TEXT_BYTES:
        warn(f"{too_large_error(root / path)} It is left out until then.")
    else:
        _insert(db, source, documents.from_markdown(path, data, modified))
    _drop_vectors(db, removed)
    source.stamp = stamp
    _save(db, source)
    return True


def replace_source(
    db: sqlite3.Connection, path: str, stamp: str | None, docs: Iterable[Document], damage: str
) -> None:
    """For a file that the caller has read. Without a stamp, it is removed."""
    if (source := _load(db, path)).stamp == stamp:  # Another process was first.
        return
    removed = _remove(db, source)
    if stamp is not None:
        source = _create(db, path)
        source.stamp, source.damage = stamp, damage
        _insert(db, source, docs)
        _save(db, source)
    _drop_vectors(db, removed)


def _load(db: sqlite3.Connection, path: str) -> _Source:
    columns = ", ".join(_Source.__struct_fields__)
    row = db.execute(f"SELECT {columns} FROM sources WHERE path = ?", (path,)).fetchone()
    return _Source(*row) if row else _Source(path)


def _create(db: sqlite3.Connection, path: str) -> _Source:
    return _Source(path, db.execute("INSERT INTO sources(path) VALUES (?)", (path,)).lastrowid)


def _save(db: sqlite3.Connection, source: _Source) -> None:
    changes = ", ".join(f"{name} = :{name}" for name in source.__struct_fields__ if name != "id")
    db.execute(f"UPDATE sources SET {changes} WHERE id = :id", asdict(source))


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
                source.enter(known(event.project))
            case FolderChanged():
                source.enter(known(event.project))
            case Recall():
                source.echoing = True
            case Title():
                source.title = one_line(mask_secrets(event.text), 80)
                source.titled = bool(source.title)
            case Undo():
                db.execute(
                    "UPDATE documents SET undone = 1 WHERE source = :source AND place >= "
                    "(SELECT min(place) FROM documents INDEXED BY documents_by_key "
                    "WHERE key = :key AND source = :source)",
                    {"source": source.id, "key": event.target},
                )
                if not (source.titled or _has_user_message(db, source)):
                    source.title = ""
    source.offset, source.checksum = len(data), zlib.crc32(added, source.checksum)
    source.lines += added.count(b"\n")
    source.damage = json.dumps(damage)


def _add_message(db: sqlite3.Connection, source: _Source, message: Message) -> None:
    searched = (message.role, message.name) == ("tool", SEARCH_TOOL)
    source.echoing = message.role != "user" and (source.echoing or searched)
    source.has_work |= bool(message.tool_calls or (message.attachments and message.text[:1] == "!"))
    project, about_project = source.project, False
    if project and message.role == "user":
        about_project = source.about_project = is_about_project(message.text)
    elif project and message.role == "assistant":
        about_project = bool(source.about_project) or reply_is_about_project(message.text)
    docs = documents.from_message(message, project, echo=source.echoing, project_only=about_project)
    _insert(db, source, docs)
    if message.role == "tool":
        return
    if message.name:
        db.execute("INSERT OR IGNORE INTO speakers VALUES (?, ?)", (message.name, source.id))
    if message.role == "user" and not source.title and message.text != ERASED:
        source.title = one_line(mask_secrets(message.text), 60)
    source.messages += 1
    source.last_message = message.id
    source.started = source.started or message.time
    source.updated, source.updated_epoch = message.time, message.created_at.timestamp()


def _has_user_message(db: sqlite3.Connection, source: _Source) -> bool:
    query = "SELECT 1 FROM documents WHERE source = ? AND role = 'user' AND NOT undone LIMIT 1"
    return db.execute(query, (source.id,)).fetchone() is not None


def _index_work(db: sqlite3.Connection, source: _Source, data: bytes) -> list[int]:
    """A later line can change a record, so all are made again. Returns the digests removed."""
    records, errors = read_work(
        line for line in parse_lines(data, Event) if isinstance(line, Event)
    )
    replace_errors(db, source.id, errors)
    wanted = {
        _FIRST_WORK_PLACE + number: documents.from_work(record)
        for number, record in enumerate(records)
    }
    query = "SELECT place, key, text FROM documents WHERE source = ? AND place < 0 ORDER BY id"
    stored: dict[int, str] = {}
    for place, key, text in db.execute(query, (source.id,)).fetchall():
        stored[place] = stored.get(place, key) + text
    removed = []
    for place in sorted(wanted.keys() | stored.keys()):
        doc = wanted.get(place)
        if stored.get(place) != (doc and doc.key + doc.text):
            removed += _delete_documents(db, source, place, place)
            if doc:
                _insert_at(db, source, doc, place)
    return removed


def _insert(db: sqlite3.Connection, source: _Source, docs: Iterable[Document]) -> None:
    for doc in docs:
        source.places += 1
        _insert_at(db, source, doc, source.places)


def _insert_at(db: sqlite3.Connection, source: _Source, doc: Document, place: int) -> None:
    should_embed = doc.role != "tool" and doc.kind != "attachment"
    for part, (text, project_only) in enumerate(doc.passages(PASSAGE_CHARACTERS)):
        words = tokenize(text)
        row = db.execute(
            f"INSERT INTO documents VALUES (NULL, {'?, ' * 11} 0, {'?, ' * 6} ?)",
            (
                *(source.id, place, part, doc.key, doc.kind, doc.role, doc.name),
                *(doc.time.isoformat(), doc.time.timestamp(), len(words), doc.echo),
                *(_digest(text), should_embed and part < _MAX_EMBEDDED_PARTS),
                *(doc.lasting(text), doc.last_day(text), doc.project, project_only, text),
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
    digests = _delete_documents(db, source, _FIRST_WORK_PLACE, source.places)
    db.execute("DELETE FROM errors WHERE source = ?", (source.id,))
    db.execute("DELETE FROM speakers WHERE source = ?", (source.id,))
    db.execute("DELETE FROM sources WHERE id = ?", (source.id,))
    return digests


def _delete_documents(db: sqlite3.Connection, source: _Source, first: int, last: int) -> list[int]:
    where, span = (
        "FROM documents WHERE source = ? AND place BETWEEN ? AND ?",
        (source.id, first, last),
    )
    rows = db.execute(f"SELECT id, text, digest, length {where} ORDER BY id", span).fetchall()
    postings.remove(db, {id: tokenize(text) for id, text, *_ in rows})
    db.execute(f"DELETE {where}", span)
    source.passages -= len(rows)
    source.terms -= sum(length for *_, length in rows)
    return [digest for _, _, digest, _ in rows]


def _drop_vectors(db: sqlite3.Connection, digests: list[int]) -> None:
    """A text that is still there after an edit keeps its vector."""
    db.executemany(
        "DELETE FROM vectors WHERE digest = :digest "
        "AND NOT EXISTS (SELECT 1 FROM documents WHERE digest = :digest)",
        ({"digest": digest} for digest in digests),
    )
