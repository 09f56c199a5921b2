"""Queries on what was said in a span of time: by the user or the assistant, and not undone."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from hermesish.schema.events import ERASED
from hermesish.store import jsonl
from hermesish.store.documents import session_of
from hermesish.store.reader import IndexReader, Passage

_SAID = (
    "d.epoch >= :start AND d.epoch < :end AND d.kind = 'message' AND d.role != 'tool' "
    "AND d.part = 0 AND NOT d.undone AND d.key NOT IN (SELECT value FROM json_each(:excluded))"
)
_SOURCE_ID = "(SELECT id FROM sources WHERE path = :{})"
# A fork begins with copies of its original's messages, under the same keys.
_NOT_COPIED = (
    "(:original IS NULL OR NOT EXISTS (SELECT 1 FROM documents o INDEXED BY documents_by_key "
    f"WHERE o.key = d.key AND o.source = {_SOURCE_ID.format('original')} AND NOT o.undone))"
)
_IN_SESSION = (
    f"FROM documents d INDEXED BY documents_in_order "
    f"WHERE d.source = {_SOURCE_ID.format('source')} "
    f"AND d.place BETWEEN :first_place AND :last_place AND {_SAID} AND {_NOT_COPIED}"
)
_MAX_HEADER_BYTES = 65_536


class SessionActivity(NamedTuple):
    """The part of one session that lies in a span."""

    source: str
    first_epoch: float
    messages: int
    first_place: int
    last_place: int
    start: float
    end: float
    original: str | None = None
    """The source that it was forked from."""
    folder: str | None = None

    @property
    def session(self) -> str:
        return session_of(self.source) or ""


class ActivityReader:
    def __init__(self, reader: IndexReader, root: Path, excluded_keys: Collection[str]) -> None:
        self._reader = reader
        self._root = root
        self._excluded_keys = excluded_keys

    def first_epoch(self, start: float, end: float) -> float | None:
        rows = self._select(
            f"d.epoch FROM documents d INDEXED BY documents_by_time WHERE {_SAID} "
            "ORDER BY d.epoch LIMIT 1",
            {"start": start, "end": end},
        )
        return rows[0][0] if rows else None

    def sessions(self, start: float, end: float) -> list[SessionActivity]:
        """In the order in which they first spoke in the span."""
        totals = "min(d.epoch), count(*), min(d.place), max(d.place)"
        rows = self._select(
            f"(SELECT path FROM sources WHERE id = d.source), {totals} FROM documents d "
            f"INDEXED BY documents_by_time WHERE {_SAID} GROUP BY d.source",
            {"start": start, "end": end},
        )
        found = []
        for row in rows:
            activity = SessionActivity._make([*row, start, end, *self._header(row[0])])
            if activity.original:
                (own,) = self._select(f"{totals} {_IN_SESSION}", activity._asdict())
                activity = SessionActivity._make([activity.source, *own, *activity[5:]])
            if activity.messages:
                found.append(activity)
        return sorted(found, key=lambda activity: (activity.first_epoch, activity.source))

    def messages(self, activity: SessionActivity, role: str, limit: int) -> list[Passage]:
        """The start of each message in order. Past the limit, the first few and an even sample."""
        rows = self._select(
            f"d.id {_IN_SESSION} AND d.role = :role ORDER BY d.place",
            activity._asdict() | {"role": role},
        )
        ids, head = [id for (id,) in rows], limit // 4
        step = max(1, -(-(len(ids) - head) // (limit - head)))
        return self._reader.rows([*ids[:head], *ids[head::step]])

    def title(self, source: str) -> str:
        titles = self._select("title FROM sources WHERE path = :source", {"source": source})
        return str(titles[0][0]) if titles else ""

    def _header(self, source: str) -> tuple[str | None, str | None]:
        """The original and the folder, from the log's first line."""
        with suppress(OSError), (self._root / source).open("rb") as file:
            line = next(jsonl.parse(file.readline(_MAX_HEADER_BYTES)), None)
            if isinstance(line, tuple) and line[1].get("type") == "session":
                original, folder = line[1].get("forked_from"), line[1].get("folder")
                is_recorded = isinstance(folder, str) and folder not in ("", ERASED)
                return (
                    f"sessions/{original}.jsonl" if original else None,
                    folder if is_recorded else None,
                )
        return None, None

    def _select(self, query: str, values: dict[str, Any]) -> list[Any]:
        excluded = {"excluded": json.dumps(list(self._excluded_keys))}
        return self._reader.db.execute(f"SELECT {query}", values | excluded).fetchall()
