"""Hermes Agent's home: state.db, two memory files, SOUL.md and skills."""

import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import dropwhile
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.importers import skip_reasons
from hermesish.importers.markdown import copy_skills, merge_file
from hermesish.importers.parsing import (
    content_text,
    folder_in,
    local_time,
    mtime,
    read_only,
    without_prefixes,
)
from hermesish.importers.writer import ImportCounts, ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.jsonl import Record
from hermesish.text import lazy_pattern

_SUMMARY = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]", "[PRIOR CONTEXT")
_END_OF_SUMMARY = "--- END OF CONTEXT SUMMARY"
_SAME_INSTANT = timedelta(seconds=0.5)
_PROGRAM_PROMPTS = (
    "[IMPORTANT: Background process ",
    "[IMPORTANT: You are running as a scheduled cron job",
    "[ASYNC DELEGATION ",
    "[Continuing toward ",
    "[Session was just handed off",
    "[Your active task list was preserved",
    "(The user sent a message with no text content)",
    "Continue from the compressed conversation context above.",
    "You just executed tool calls but returned an empty response.",
    "You've reached the maximum number of tool-calling iterations",
)
_PREFIX = lazy_pattern(
    r"""\[The\ user\ (?:sent|attached)\ an\ image.*?vision_analyze[^\n]*\]
    | \[Replying\ to(?:\ your\ previous\ message)?:\ ".*?"\](?=\n\n)
    | \[Voice\ input\ —[^]]*\]
    | \[Recent\ channel\ messages\]\n.*?\n\[New\ message\]
    | \[IMPORTANT:\ The\ "[^\n]*\ skill\ is\ auto-loaded\..*
        (?:using\ the\ absolute\ path\.|\nLoad\ any\ of\ these\ with\ skill_view[^\n]*)
    | \[(?:System\ note: | System:\ (?:You|The|Continue) | Note:\ model\ was\ just\ switched
        | IMPORTANT:\ MCP\ servers | (?:The\ user|User)\ (?:sent|attached)\ (?!a\ voice\ message~)
        | Triggering\ message\ id: | Voice\ channel\ now: | Skill\ setup\ note:
      ).*?\](?=\n|\Z)""",
    re.S | re.X,
)
_SUFFIX = lazy_pattern(
    r"\n\n(?:--- (?:Attached Context|Context Warnings) ---\n|\[Your active task list was preserved"
    r"|\[Image attached(?: at)?: )"
)
_VOICE = lazy_pattern(r'\A\[The user sent a voice message~ Here.s what they said: "(.*?)"\]', re.S)
_SKILL = lazy_pattern(r'\[IMPORTANT: The user has invoked the "/?([^"]*)"')
_SKILL_INSTRUCTION = lazy_pattern(
    r"\n(?:User instruction|The user has provided the following instruction alongside the skill "
    r"invocation): (.*?)(?:\n\n\[(?:Runtime note:|Loaded as part of the )|\Z)",
    re.S,
)
# What the user types during a turn is appended to a tool's result.
_INTERJECTION = lazy_pattern(
    r"\n\n\[OUT-OF-BAND USER MESSAGE —[^]\n]*\]\n(.*)\n\[/OUT-OF-BAND USER MESSAGE\]\Z", re.S
)
_PLACEHOLDER_REPLY = lazy_pattern(
    r"Operation interrupted(?:\.|(?::| during) .*)|\(empty\)|\[SILENT\]"
)


def run(writer: ImportWriter, path: Path) -> None:
    home, database = (path.parent, path) if path.is_file() else (path, path / "state.db")
    if not any(part.exists() for part in (database, home / "memories", home / "SOUL.md")):
        raise UsageError(f"{path} has no state.db, memories or SOUL.md, so it is no Hermes home.")
    if database.exists():
        with read_only(database) as db:
            sessions = {row["id"]: dict(row) for row in db.execute("SELECT id, * FROM sessions")}
            for (id,) in db.execute("SELECT DISTINCT session_id FROM messages"):
                sessions.setdefault(id, {"id": id})
            for session in writer.with_progress(list(sessions.values())):
                writer.add_chat(_chat(db, session, mtime(database), writer.counts))
    for profile in sorted(home.glob("profiles/*/state.db")):
        writer.workspace.warn(f"{profile.parent} is another profile. Import it by its path.")
        writer.counts.skipped["other profile"] += 1
    merge_file(writer, home / "SOUL.md", "SOUL.md")
    for name in ("USER.md", "MEMORY.md"):
        merge_file(writer, home / "memories" / name, name, sections=True)
    copy_skills(writer, home)


def _chat(
    db: sqlite3.Connection, session: Record, modified: datetime, counts: ImportCounts
) -> ImportedChat:
    parent_id, config = session.get("parent_session_id"), str(session.get("model_config"))
    rows = _rows(db, session["id"])
    parent = [] if parent_id is None else _rows(db, parent_id)
    if "_branched_from" in config:  # A branch starts with its parent's messages, at new times.
        unmatched = ((row["role"], row["content"]) for row in parent)
        own = list(dropwhile(lambda row: (row["role"], row["content"]) in unmatched, rows))
        counts.skipped[skip_reasons.COPY] += len(rows) - len(own)
        rows = own
    messages = list(_messages(rows, parent, counts))
    if session.get("source") in ("subagent", "cron") or "_delegate_from" in config:
        messages = [message.skipped(skip_reasons.UNATTENDED) for message in messages]
    started = local_time(session.get("started_at")) or modified
    title = str(session.get("title") or "")
    return ImportedChat(
        f"hermes-{session['id']}",
        messages,
        started,
        title,
        may_be_copied=True,
        folder=folder_in([session]),
    )


def _rows(db: sqlite3.Connection, session: object) -> list[Record]:
    # The columns that must be there are named, so that SQLite says which one is missing.
    found = db.execute(
        "SELECT role, content, timestamp, * FROM messages WHERE session_id IS ? ORDER BY id",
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
        if role == "tool" and (interjection := _INTERJECTION.search(text)):
            role, text = "user", interjection[1]
        is_rewritten = any(_same_instant(time, moment) for moment in compressed_at)
        if not row.get("active", 1) and not row.get("compacted"):
            counts.skipped[skip_reasons.UNDONE] += 1
        elif row["content"].startswith(_SUMMARY) and not text:
            counts.skipped["summary"] += 1
        elif role not in ("user", "assistant") or (not text and row.get("tool_calls")):
            counts.skipped[skip_reasons.TOOL] += 1
        elif (role, text.strip(), time) in exact or (
            is_rewritten and (role, text.strip()) in earlier
        ):
            counts.skipped["copy made by a compression"] += 1
        elif row.get("observed"):
            counts.skipped["group message that was only overheard"] += 1
        elif role == "assistant" and _PLACEHOLDER_REPLY.fullmatch(text.strip()):
            yield ImportedMessage(role, text, time, skip=skip_reasons.PROGRAM_TEXT)
        else:
            message = ImportedMessage(role, text, time)
            yield message.cleaned(_typed_text(text)) if role == "user" else message
        earlier.add((role, text.strip()))
        if compressed_at:
            exact.add((role, text.strip(), time))


def _typed_text(text: str) -> str:
    text = without_prefixes(text, _PREFIX)
    if skill := _SKILL.match(text):
        instruction = _SKILL_INSTRUCTION.search(text)
        return f"/{skill[1]} {instruction[1] if instruction else ''}"
    if text.startswith(_PROGRAM_PROMPTS):
        return ""
    return _SUFFIX.split(_VOICE.sub(r"\1", text), 1)[0]


def _same_instant(one: datetime | None, other: datetime | None) -> bool:
    return abs(one - other) < _SAME_INSTANT if one and other else one is other


def _without_summary(text: str) -> str:
    """The real message that a summary was merged into, if any."""
    if text.startswith("[PRIOR CONTEXT"):
        return text.partition("]")[2].partition("[END OF PRIOR CONTEXT")[0].strip()
    if text.startswith(_SUMMARY):
        return text.partition(_END_OF_SUMMARY)[2].partition("---")[2].strip()
    return text
