"""The index's table of errors and their fixes."""

import json
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from hermesish.store.work.records import Incident


class PastError(NamedTuple):
    key: str
    """The id of the message in which it first appeared."""
    source: str
    time: str
    project: str | None
    fix: str
    ended: bool


def replace_errors(db: sqlite3.Connection, source: int | None, errors: Iterable[Incident]) -> None:
    db.execute("DELETE FROM errors WHERE source = ?", (source,))
    db.executemany(
        "INSERT INTO errors VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (
                *(error.signature, source, error.first.id, error.first.time),
                *(error.first.created_at.timestamp(), error.project, error.fix, error.ended),
            )
            for error in errors
        ),
    )


def past_errors(db: sqlite3.Connection, signatures: Iterable[str]) -> dict[str, list[PastError]]:
    """By signature, each time that it happened, the oldest first. A fork's copy counts once."""
    rows = db.execute(
        "SELECT signature, e.key, path, time, e.project, fix, ended FROM errors e "
        "JOIN sources s ON s.id = e.source WHERE signature IN (SELECT value FROM json_each(?)) "
        "ORDER BY epoch, e.key, ended, fix != '', path DESC",
        (json.dumps(list(signatures)),),
    )
    found: dict[str, dict[str, PastError]] = {}
    for signature, *values in rows:
        found.setdefault(signature, {})[values[0]] = PastError(*values)
    return {signature: list(errors.values()) for signature, errors in found.items()}
