"""Hermes Agent's home: state.db, two memory files, SOUL.md and skills."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.importers.markdown import copy_skills, merge_file
from hermesish.importers.parsing import content_text, local_time, mtime, read_only
from hermesish.importers.writer import ImportCounts, ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.jsonl import Record

_SUMMARY = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]", "[PRIOR CONTEXT")
_END_OF_SUMMARY = "--- END OF CONTEXT SUMMARY"
_SAME_INSTANT = timedelta(seconds=0.5)


def run(writer: ImportWriter, path: Path) -> None:
    home, database = (path.parent, path) if path.is_file() else (path, path / "state.db")
    if not any(part.exists() for part in (database, home / "memories", home / "SOUL.md")):
        raise UsageError(f"{path} has no state.db, memories or SOUL.md, so it is no Hermes home.")
    if database.exists():
        with read_only(database) as db:
            sessions = {row["id"]: dict(row) for row in db.execute("SELECT id, * FROM sessions")}
            for session in writer.with_progress(list(sessions.values())):
                rows, parent = _rows(db, session["id"]), _rows(db, session.get("parent_session_id"))
                started = local_time(session.get("started_at")) or mtime(database)
                messages = list(_messages(rows, parent, writer.counts))
                title = str(session.get("title") or "")
                writer.add_chat(ImportedChat(f"hermes-{session['id']}", messages, started, title))
    merge_file(writer, home / "SOUL.md", "SOUL.md")
    for name in ("USER.md", "MEMORY.md"):
        merge_file(writer, home / "memories" / name, name, sections=True)
    copy_skills(writer, home)


def _rows(db: sqlite3.Connection, session: object) -> list[Record]:
    # The columns that must be there are named, so that SQLite says which one is missing.
    found = db.execute(
        "SELECT role, content, timestamp, * FROM messages WHERE session_id = ? ORDER BY id",
        (session,),
    )
    return [
        dict(row) | {"content": _content(row["content"]), "timestamp": local_time(row["timestamp"])}
        for row in found
    ]


def _content(stored: object) -> str:
    if isinstance(stored, str) and stored.startswith("\0json:"):
        with suppress(ValueError, RecursionError):
            return content_text(json.loads(stored.removeprefix("\0json:")))
    return content_text(stored)


def _messages(
    rows: Sequence[Record], parent: Sequence[Record], counts: ImportCounts
) -> Iterator[ImportedMessage]:
    """A compression writes the kept head and tail again, in the same instant as its summary."""
    compressed_at = [row["timestamp"] for row in rows if row["content"].startswith(_SUMMARY)]
    earlier = {(row["role"], row["content"].strip()) for row in parent}
    exact = {(row["role"], row["content"].strip(), row["timestamp"]) for row in parent}
    for row in rows:
        role, text, time = row["role"], _without_summary(row["content"]), row["timestamp"]
        is_rewritten = any(_same_instant(time, moment) for moment in compressed_at)
        if not row.get("active", 1) and not row.get("compacted"):
            counts.skipped["message that was undone"] += 1
        elif row["content"].startswith(_SUMMARY) and not text:
            counts.skipped["summary"] += 1
        elif role not in ("user", "assistant") or (not text and row.get("tool_calls")):
            counts.skipped["tool call or result"] += 1
        elif (role, text.strip(), time) in exact or (
            is_rewritten and (role, text.strip()) in earlier
        ):
            counts.skipped["copy made by a compression"] += 1
        else:
            yield ImportedMessage(role, text, time)
        earlier.add((role, text.strip()))
        if compressed_at:
            exact.add((role, text.strip(), time))


def _same_instant(one: datetime | None, other: datetime | None) -> bool:
    return abs(one - other) < _SAME_INSTANT if one and other else one is other


def _without_summary(text: str) -> str:
    """The real message that a summary was merged into, if any."""
    if text.startswith("[PRIOR CONTEXT"):
        return text.partition("]")[2].partition("[END OF PRIOR CONTEXT")[0].strip()
    if text.startswith(_SUMMARY):
        return text.partition(_END_OF_SUMMARY)[2].partition("---")[2].strip()
    return text
