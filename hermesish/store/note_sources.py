"""The index's rows for the user's own notes, which are known by their absolute paths."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from hermesish.store.documents import Document
from hermesish.store.sources import IS_OWN_NOTE, replace_source


class NoteUpdate(NamedTuple):
    source: str
    stamp: str | None = None
    """None removes the note."""
    documents: Sequence[Document] = ()
    problem: str = ""


def stamps(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute(f"SELECT path, stamp FROM sources WHERE {IS_OWN_NOTE}"))


def has_any(db: sqlite3.Connection) -> bool:
    return bool(db.execute(f"SELECT 1 FROM sources WHERE {IS_OWN_NOTE} LIMIT 1").fetchone())


def problems(db: sqlite3.Connection) -> dict[str, str]:
    query = f"SELECT path, damage FROM sources WHERE damage != '[]' AND {IS_OWN_NOTE} ORDER BY path"
    return {path: json.loads(damage)[0] for path, damage in db.execute(query)}


def text_of(db: sqlite3.Connection, source: str) -> str:
    rows = db.execute(
        "SELECT text FROM documents WHERE source = (SELECT id FROM sources WHERE path = ?) "
        "ORDER BY place",
        (source,),
    )
    return "\n".join([source, *(text for (text,) in rows)])


def store(db: sqlite3.Connection, updates: Sequence[NoteUpdate]) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        for source, stamp, documents, problem in updates:
            replace_source(db, source, stamp, documents, json.dumps([problem] if problem else []))
