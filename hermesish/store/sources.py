"""The rows of one indexed file: its state, its passages and their terms."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import asdict

from hermesish.nlp.tokenizer import tokenize
from hermesish.store import postings, repeat_keys
from hermesish.store.documents import Document

PASSAGE_CHARACTERS = 1000
IS_OWN_NOTE = "(path GLOB '/*' OR path GLOB '?:/*')"
"""`is_own_note` as a condition on `sources`."""

_MAX_EMBEDDED_PARTS = 8
# Records of work lie before a session's messages, so that they are no message's neighbours.
FIRST_WORK_PLACE = -(10**9)


class Source(Struct):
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


def replace_source(
    db: sqlite3.Connection, path: str, stamp: str | None, docs: Iterable[Document], damage: str
) -> None:
    """For a file that the caller has read. Without a stamp, it is removed."""
    if (source := load_source(db, path)).stamp == stamp:  # Another process was first.
        return
    removed = remove_source(db, source)
    if stamp is not None:
        source = create_source(db, path)
        source.stamp, source.damage = stamp, damage
        add_documents(db, source, docs)
        save_source(db, source)
    drop_vectors(db, removed)


def load_source(db: sqlite3.Connection, path: str) -> Source:
    columns = ", ".join(Source.__struct_fields__)
    row = db.execute(f"SELECT {columns} FROM sources WHERE path = ?", (path,)).fetchone()
    return Source(*row) if row else Source(path)


def create_source(db: sqlite3.Connection, path: str) -> Source:
    return Source(path, db.execute("INSERT INTO sources(path) VALUES (?)", (path,)).lastrowid)


def save_source(db: sqlite3.Connection, source: Source) -> None:
    changes = ", ".join(f"{name} = :{name}" for name in source.__struct_fields__ if name != "id")
    db.execute(f"UPDATE sources SET {changes} WHERE id = :id", asdict(source))


def add_documents(db: sqlite3.Connection, source: Source, docs: Iterable[Document]) -> None:
    for doc in docs:
        source.places += 1
        _insert_at(db, source, doc, source.places)


def replace_changed(
    db: sqlite3.Connection, source: Source, docs: Iterable[Document], places: range
) -> list[int]:
    """Make these the only documents in these places. Returns the digests of the removed texts."""
    wanted, stored, removed = dict(zip(places, docs, strict=False)), dict[int, str](), []
    for place, key, time, text in db.execute(
        "SELECT place, key, time, text FROM documents WHERE source = ? AND place BETWEEN ? AND ? "
        "ORDER BY place, part",
        (source.id, places.start, places.stop - 1),
    ).fetchall():
        stored[place] = stored.get(place, key + time) + text
    for place in sorted(wanted.keys() | stored.keys()):
        doc = wanted.get(place)
        if stored.get(place) != (doc and doc.key + doc.time.isoformat() + doc.text):
            removed += _delete_documents(db, source, place, place) if place in stored else []
            if doc:
                _insert_at(db, source, doc, place)
    return removed


def _insert_at(db: sqlite3.Connection, source: Source, doc: Document, place: int) -> None:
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
        if doc.role == "user" and not part:
            repeat_keys.add(db, row.lastrowid, text)
        source.passages += 1
        source.terms += len(words)


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def remove_source(db: sqlite3.Connection, source: Source) -> list[int]:
    """Returns the digests of the texts that it held."""
    if source.id is None:
        return []
    digests = _delete_documents(db, source, FIRST_WORK_PLACE, source.places)
    db.execute("DELETE FROM errors WHERE source = ?", (source.id,))
    db.execute("DELETE FROM speakers WHERE source = ?", (source.id,))
    db.execute("DELETE FROM sources WHERE id = ?", (source.id,))
    return digests


def _delete_documents(db: sqlite3.Connection, source: Source, first: int, last: int) -> list[int]:
    where, span = (
        "FROM documents WHERE source = ? AND place BETWEEN ? AND ?",
        (source.id, first, last),
    )
    rows = db.execute(f"SELECT id, text, digest, length {where} ORDER BY id", span).fetchall()
    postings.remove(db, {id: tokenize(text) for id, text, *_ in rows})
    repeat_keys.remove(db, [id for id, *_ in rows])
    db.execute(f"DELETE {where}", span)
    source.passages -= len(rows)
    source.terms -= sum(length for *_, length in rows)
    return [digest for _, _, digest, _ in rows]


def drop_vectors(db: sqlite3.Connection, digests: list[int]) -> None:
    """A text that is still there after an edit keeps its vector."""
    db.executemany(
        "DELETE FROM vectors WHERE digest = :digest "
        "AND NOT EXISTS (SELECT 1 FROM documents WHERE digest = :digest)",
        ({"digest": digest} for digest in digests),
    )
