"""Queries on the full-text index."""

import json
import math
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime
from functools import cached_property, reduce
from itertools import starmap
from operator import and_
from typing import NamedTuple

from msgspec import Struct

from hermesish.schema.results import Hit, SessionInfo, is_own_note
from hermesish.store import bitsets, postings
from hermesish.store.documents import FUTURE_REQUEST, session_of

_FROM = "FROM documents d JOIN sources s ON s.id = d.source"
_IN_JSON_LIST = "IN (SELECT value FROM json_each(?))"


class Passage(NamedTuple):
    """A passage: all of a short document, or one part of a long one."""

    id: int
    source: str
    place: int
    part: int
    key: str
    kind: str
    role: str | None
    name: str | None
    iso_time: str
    epoch: float
    length: int
    echo: bool
    digest: int
    """A hash of the text, under which its embedding is stored."""
    text: str
    project: str | None = None

    @property
    def session(self) -> str | None:
        return session_of(self.source)

    @property
    def is_own_note(self) -> bool:
        """If so, `name` holds its headings, and the text starts with a line of them."""
        return is_own_note(self.source)

    @property
    def body(self) -> str:
        return self.text.partition("\n")[2] if self.is_own_note else self.text

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.iso_time)

    @property
    def order(self) -> tuple[float, str, int, int]:
        """Newest first, for ties. Not by id, which depends on when a file was indexed."""
        return -self.epoch, self.source, self.place, self.part

    def to_hit(self, snippet: str, why: str) -> Hit:
        """For a passage that was chosen for one reason, and not ranked."""
        return Hit(
            id=self.key,
            text=self.text,
            snippet=snippet,
            kind=self.kind,
            role=self.role,
            session=self.session,
            source=self.source,
            time=self.time,
            score=1,
            why={why: 1},
            first_seen=self.time,
            last_seen=self.time,
        )


class PassageInfo(Struct, gc=False):
    id: int
    length: int
    epoch: float
    key: str
    part: int
    source: str
    digest: int


class ProfileEntry(Struct, gc=False):
    id: int
    key: str
    digest: int
    lasting: float


class SearchFilter(Struct, frozen=True):
    """Which documents a query covers."""

    since: float | None = None
    until: float | None = None
    role: str | None = None
    session: str | None = None
    kinds: tuple[str, ...] = ()
    recallable: bool = False
    """Leave out tool output, and what was undone."""
    projects: tuple[str, ...] = ()
    """If there are any, leave out what holds only in another project."""
    all_work: bool = False
    """Keep the records of work from other projects all the same."""

    def sql(self) -> tuple[str, list[object]]:
        source = None if self.session is None else f"sessions/{self.session}.jsonl"
        is_shared = "NOT d.project_only" + " OR d.kind = 'work'" * self.all_work
        conditions: dict[str, object] = {
            "d.epoch >= ?": self.since,
            "d.epoch <= ?": self.until,
            "d.role = ?": self.role,
            "s.path = ?": source,
            f"d.kind {_IN_JSON_LIST}": json.dumps(self.kinds) if self.kinds else None,
            "d.kind != ?": None if self.kinds else FUTURE_REQUEST,
            "NOT d.undone AND d.role IS NOT ?": "tool" if self.recallable else None,
            f"({is_shared} OR d.project {_IN_JSON_LIST})": json.dumps(self.projects)
            if self.projects
            else None,
        }
        given = {sql: value for sql, value in conditions.items() if value is not None}
        return " AND ".join(given) or "1", list(given.values())


EVERYTHING = SearchFilter()


class IndexReader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._postings: dict[str, int] = {}
        self._counts: dict[str, int] = {}

    @cached_property
    def totals(self) -> tuple[int, float]:
        """How many passages there are, and their mean length in terms."""
        query = "SELECT total(passages), total(terms) FROM sources"
        size, terms = self.db.execute(query).fetchone()
        return int(size), max(1.0, terms / max(1, size))

    def count(self, term: str) -> int:
        """The number of passages that contain the term."""
        if term not in self._counts:
            self._counts[term] = self.with_terms(term).bit_count()
        return self._counts[term]

    def with_terms(self, *terms: str) -> int:
        """The bitset of the passages that have all of these terms."""
        for term in set(terms) - self._postings.keys():
            self._postings[term] = postings.read(self.db, term)
        return reduce(and_, map(self._postings.__getitem__, terms))

    def ids_with_terms(self, *terms: str) -> list[int]:
        return bitsets.to_ids(self.with_terms(*terms))

    def in_scope(self, scope: SearchFilter) -> int:
        """The bitset of the passages that the filter covers."""
        where, values = scope.sql()
        (ids,) = self.db.execute(
            f"SELECT json_group_array(d.id) {_FROM} WHERE {where}", values
        ).fetchone()
        return bitsets.from_ids(json.loads(ids))

    def passage_infos(self, ids: Iterable[int], scope: SearchFilter) -> list[PassageInfo]:
        where, values = scope.sql()
        rows = self.db.execute(
            "SELECT d.id, d.length, d.epoch, d.key, d.part, s.path, d.digest FROM json_each(?) j "
            "CROSS JOIN documents d ON d.id = j.value CROSS JOIN sources s ON s.id = d.source "
            f"WHERE {where}",
            (json.dumps(sorted(ids)), *values),
        )
        return list(starmap(PassageInfo, rows))

    def rows(self, ids: Iterable[int], scope: SearchFilter = EVERYTHING) -> list[Passage]:
        return self._rows_for_each("d.id = j.value", list(ids), scope)

    def with_digests(self, digests: Iterable[int], scope: SearchFilter) -> list[Passage]:
        return self._rows_for_each("d.digest = j.value", list(digests), scope)

    def with_keys(self, keys: Iterable[str], scope: SearchFilter = EVERYTHING) -> list[Passage]:
        return self._rows_for_each("d.key = j.value AND d.part = 0", list(keys), scope)

    def neighbours(
        self, rows: Collection[Passage], reach: int, scope: SearchFilter
    ) -> list[Passage]:
        """The first passage of each document up to `reach` places from these."""
        steps = [step for step in range(-reach, reach + 1) if step]
        places = {(row.source, row.place + step): row.id for row in rows for step in steps}
        return self._rows_for_each(
            "d.source = (SELECT source FROM documents WHERE id = json_extract(j.value, '$[0]')) "
            "AND d.place = json_extract(j.value, '$[1]') AND d.part = 0",
            [(id, place) for (_, place), id in places.items()],
            scope,
        )

    def latest(self, scope: SearchFilter, limit: int) -> list[Passage]:
        return self._rows("d.part = 0", [], scope, f"ORDER BY d.epoch DESC, d.key LIMIT {limit}")

    def profile(self, limit: int, until: float | None) -> list[ProfileEntry]:
        """The passages that are most likely to say something lasting about the user."""
        where = "lasting IS NOT NULL AND NOT undone"
        return self._profile_entries("lasting", where, "lasting DESC, epoch DESC", limit, until)

    def future_requests(self, limit: int, until: float | None) -> list[ProfileEntry]:
        return self._profile_entries("0", f"kind = '{FUTURE_REQUEST}'", "epoch DESC", limit, until)

    def future_request_rows(self, ids: Iterable[int]) -> list[Passage]:
        return self.rows(ids, SearchFilter(kinds=(FUTURE_REQUEST,)))

    def looking_ahead_to(self, day: date, scope: SearchFilter) -> list[Passage]:
        """The passages that name this day or a later one as still to come."""
        query = "SELECT id FROM documents WHERE last_day >= ?"
        return self.rows([id for (id,) in self.db.execute(query, (str(day),))], scope)

    def containing(self, text: str, scope: SearchFilter, limit: int) -> list[Passage]:
        """A scan, for text that is not a whole term: punctuation, emoji, part of a word."""
        # The plus keeps SQLite to one pass over the table, instead of a seek for each row.
        order = f"ORDER BY +d.epoch DESC, d.key LIMIT {limit}"
        return self._rows("instr(lower(d.text), lower(?))", [text], scope, order)

    def by_key(self, key: str) -> Passage | None:
        """The whole document."""
        found = self.with_keys([key])
        return self.full_document(min(found, key=lambda row: row.source)) if found else None

    def full_document(self, row: Passage, projects: tuple[str, ...] = ()) -> Passage:
        """With `projects`, without the parts of a message that hold only in another."""
        scope = SearchFilter(projects=projects, all_work=True)
        where, place = "s.path = ? AND d.place = ?", [row.source, row.place]
        parts = self._rows(where, place, scope, "ORDER BY d.part")
        return row._replace(text="".join(part.text for part in parts))

    def around(
        self, row: Passage, before: int, after: int, scope: SearchFilter = EVERYTHING
    ) -> list[Passage]:
        where = "s.path = ? AND d.place BETWEEN ? AND ? AND d.part = 0"
        span = [row.source, row.place - before, row.place + after]
        return self._rows(where, span, scope, "ORDER BY d.place")

    def hit_in_context(self, hit: Hit, reach: int) -> list[tuple[str, str, str]]:
        rows = [row for row in self.with_keys([hit.id]) if row.source == hit.source]
        near = self.around(rows[0], reach, reach) if rows and rows[0].session else rows
        return [(row.key, row.role or row.kind, row.body) for row in near]

    def nearest_message(self, row: Passage, scope: SearchFilter, *, after: bool) -> Passage | None:
        """The next message of its session that is in the scope, or the previous one."""
        comparison, order = (">", "ASC") if after else ("<", "DESC")
        where = (
            "d.source = (SELECT id FROM sources WHERE path = ?) "
            f"AND d.place {comparison} ? AND d.part = 0 AND d.kind = 'message'"
        )
        rows = self._rows(
            where, [row.source, row.place], scope, f"ORDER BY d.place {order} LIMIT 1"
        )
        return rows[0] if rows else None

    def first_typed_since(self, epoch: float) -> str | None:
        """The id of the user's first message since then in a chat here, not an imported one."""
        where, order = "s.origin IS NULL AND d.kind = 'message'", "ORDER BY d.epoch, d.key LIMIT 1"
        rows = self._rows(where, [], SearchFilter(since=epoch, role="user", recallable=True), order)
        return rows[0].key if rows else None

    def speakers(self) -> list[str]:
        return [name for (name,) in self.db.execute("SELECT DISTINCT name FROM speakers")]

    def projects(self) -> list[str]:
        """Those that have documents of their own."""
        query = "SELECT DISTINCT project FROM documents WHERE project_only"
        return [project for (project,) in self.db.execute(query)]

    def recent_user_messages(self, limit: int) -> list[str]:
        rows = self.latest(SearchFilter(role="user"), limit)
        return list(dict.fromkeys(self.full_document(row).text for row in rows))

    def sessions(self, limit: int = -1) -> list[SessionInfo]:
        rows = self.db.execute(
            "SELECT path, title, started, updated, messages, projects FROM sources "
            "WHERE messages > 0 ORDER BY updated_epoch DESC, path DESC LIMIT ?",
            (limit,),
        )
        return [
            SessionInfo(
                id=session_of(path) or "",
                title=title,
                started=datetime.fromisoformat(started).astimezone(),
                updated=datetime.fromisoformat(updated).astimezone(),
                messages=messages,
                projects=tuple(filter(None, json.loads(projects))),
            )
            for path, title, started, updated, messages, projects in rows
        ]

    def last_message_ids(self, *, imported: bool) -> dict[str, str]:
        """The id of each session's last message, the least recently used session first."""
        rows = self.db.execute(
            "SELECT path, last_message FROM sources WHERE messages > 0 AND (origin IS NULL OR ?) "
            "ORDER BY updated_epoch, path",
            (imported,),
        )
        return {session_of(path) or "": last for path, last in rows}

    def size(self) -> int:
        return int(self.db.execute("SELECT total(places) FROM sources").fetchone()[0])

    def _profile_entries(
        self, lasting: str, where: str, order: str, limit: int, until: float | None
    ) -> list[ProfileEntry]:
        rows = self.db.execute(
            f"SELECT id, key, digest, {lasting} FROM documents WHERE {where} AND +epoch <= ? "
            f"ORDER BY {order}, key DESC LIMIT ?",
            (math.inf if until is None else until, limit),
        )
        return list(starmap(ProfileEntry, rows))

    def _rows_for_each(
        self, match: str, wanted: Sequence[object], scope: SearchFilter
    ) -> list[Passage]:
        # CROSS JOIN fixes the order: a filter on time must not lead SQLite to a range scan.
        where, values = scope.sql()
        rows = self.db.execute(
            f"SELECT {_COLUMNS} FROM json_each(?) j CROSS JOIN documents d ON {match} "
            f"CROSS JOIN sources s ON s.id = d.source WHERE {where}",
            (json.dumps(wanted), *values),
        )
        return list(map(Passage._make, rows))

    def _rows(
        self, match: str, given: Sequence[object], scope: SearchFilter, rest: str = ""
    ) -> list[Passage]:
        where, values = scope.sql()
        query = f"SELECT {_COLUMNS} {_FROM} WHERE {match} AND {where} {rest}"
        return list(map(Passage._make, self.db.execute(query, (*given, *values))))


_COLUMNS = ", ".join(
    {"source": "s.path", "iso_time": "d.time"}.get(name, f"d.{name}") for name in Passage._fields
)
