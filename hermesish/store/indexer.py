"""Brings the index up to date with the files. Rows and byte offsets commit together."""

import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path

from hermesish.errors import StorageError
from hermesish.files import too_large_error
from hermesish.nlp.project_references import is_about_project, reply_is_about_project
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
from hermesish.store.documents import SEARCH_TOOL
from hermesish.store.jsonl import DamagedLine
from hermesish.store.logs import parse_lines
from hermesish.store.markdown import max_bytes
from hermesish.store.sources import (
    FIRST_WORK_PLACE,
    IS_OWN_NOTE,
    Source,
    add_documents,
    create_source,
    drop_vectors,
    load_source,
    remove_source,
    replace_changed,
    save_source,
)
from hermesish.store.work.errors import replace_errors
from hermesish.store.work.records import WorkReader
from hermesish.text import mask_secrets, one_line

_BATCH_SECONDS = 0.3

_LogPosition = tuple[str, int, int]
WorkReaders = dict[_LogPosition, WorkReader]
"""That of the last log with work in it, by where it stopped, so that it can go on from there."""


def catch_up(
    db: sqlite3.Connection,
    root: Path,
    warn: Callable[[str], None],
    logs: Collection[str] | None,
    readers: WorkReaders,
) -> set[str]:
    """`logs` are the only session logs that may have changed. Returns the unreadable files."""
    files, unreadable = documents.source_files(root, logs), set()

    def update(path: str) -> None:
        if not _update(db, root, path, files.get(path), warn, readers):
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
    db: sqlite3.Connection,
    root: Path,
    path: str,
    stamp: str | None,
    warn: Callable[[str], None],
    readers: WorkReaders,
) -> bool:
    """False if the file cannot be read."""
    source = load_source(db, path)
    if stamp is None:
        drop_vectors(db, remove_source(db, source))
        return True
    if source.stamp == stamp:
        return True
    try:
        data, modified = (root / path).read_bytes(), (root / path).stat().st_mtime
    except OSError as error:
        warn(str(StorageError("read", root / path, error)))
        return False
    is_log, removed = path.endswith(".jsonl"), []
    if source.id is None or (is_log and not _was_only_appended_to(source, data)):
        removed = remove_source(db, source)
        source = create_source(db, path)
    if is_log:
        indexed = _end_of(source)
        _index_new_lines(db, source, data)
        removed += _index_work(db, source, data, indexed, readers) if source.has_work else []
    else:
        if is_too_large := len(data) > max_bytes(path):
            warn(f"{too_large_error(root / path, max_bytes(path))} It is left out until then.")
        docs = [] if is_too_large else list(documents.from_markdown(path, data, modified))
        removed += replace_changed(db, source, docs, range(1, max(source.places, len(docs)) + 1))
        source.places = len(docs)
    drop_vectors(db, removed)
    source.stamp = stamp
    save_source(db, source)
    return True


def _was_only_appended_to(source: Source, data: bytes) -> bool:
    """After a torn last line the file is read again: that line may have been finished since."""
    ends_at_line = data.endswith(b"\n", 0, source.offset) and jsonl.is_appendable(data)
    return ends_at_line and zlib.crc32(memoryview(data)[: source.offset]) == source.checksum


def _index_new_lines(db: sqlite3.Connection, source: Source, data: bytes) -> None:
    damage, added = json.loads(source.damage), data[source.offset :]
    base: type[LogLine] = Event if documents.session_of(source.path) else JournalEntry
    for event in parse_lines(added, base, source.lines + 1):
        match event:
            case DamagedLine():
                damage.append([event.line, event.cause])
            case Message():
                _add_message(db, source, event)
            case MemoriesAdded():
                add_documents(db, source, documents.from_memories(event))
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


def _add_message(db: sqlite3.Connection, source: Source, message: Message) -> None:
    searched = (message.role, message.name) == ("tool", SEARCH_TOOL)
    source.echoing = message.role != "user" and (source.echoing or searched)
    source.has_work |= bool(message.tool_calls or (message.attachments and message.text[:1] == "!"))
    project, about_project = source.project, False
    if project and message.role == "user":
        about_project = source.about_project = is_about_project(message.text)
    elif project and message.role == "assistant":
        about_project = bool(source.about_project) or reply_is_about_project(message.text)
    docs = documents.from_message(message, project, echo=source.echoing, project_only=about_project)
    add_documents(db, source, docs)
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


def _has_user_message(db: sqlite3.Connection, source: Source) -> bool:
    query = "SELECT 1 FROM documents WHERE source = ? AND role = 'user' AND NOT undone LIMIT 1"
    return db.execute(query, (source.id,)).fetchone() is not None


def _end_of(source: Source) -> _LogPosition:
    return source.path, source.offset, source.checksum


def _index_work(
    db: sqlite3.Connection, source: Source, data: bytes, indexed: _LogPosition, readers: WorkReaders
) -> list[int]:
    """A later line can change a record, so those are made again. Returns the digests removed."""
    reader, events = readers.get(indexed), _events_in(data[indexed[1] :])
    readers.clear()
    if reader is None or any(isinstance(event, Undo) for event in events):
        reader, events = WorkReader(), _events_in(data) if indexed[1] else events
    unchanged = reader.read(events)
    replace_errors(db, source.id, reader.incidents)
    docs = map(documents.from_work, reader.records()[unchanged:])
    removed = replace_changed(db, source, docs, range(FIRST_WORK_PLACE + unchanged, 0))
    readers[_end_of(source)] = reader
    return removed


def _events_in(data: bytes) -> list[Event]:
    return [line for line in parse_lines(data, Event) if isinstance(line, Event)]
