"""OpenClaw's folder: a Markdown workspace, and transcripts as JSON Lines or in SQLite."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.importers import openclaw_text, skip_reasons
from hermesish.importers.detection import sources_of
from hermesish.importers.markdown import copy_skills, count_other_files, merge_file, notes_in
from hermesish.importers.parsing import (
    as_dict,
    content_text,
    lines_of,
    live_branch,
    local_time,
    mtime,
    read_only,
    records,
    skip_if_damaged,
)
from hermesish.importers.writer import ImportCounts, ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.jsonl import Record
from hermesish.store.markdown import TEMPLATE_FILES
from hermesish.text import lazy_pattern

_DATABASE = "agent/openclaw-agent.sqlite"
_FILE_NAME = lazy_pattern(
    r"(?P<session>.+?)(?:\.(?P<copy>checkpoint)\.[^.]+)?(?<!\.trajectory)\.jsonl"
    r"(?:\.(?P<archive>reset|deleted)\..+|\.zst)?"
)
# Where several transcripts hold a message, the earliest state in this list decides its fate.
_STATES = ("current", "reset", "deleted", "checkpoint")
_UNATTENDED_KEY = lazy_pattern(r"agent:[^:]*:(?:subagent:|cron:|hook:|dreaming-narrative-)")


class _Transcript(NamedTuple):
    state: str
    file: Path
    lines: Iterable[bytes]
    """Read only when iterated."""


def run(writer: ImportWriter, path: Path) -> None:
    notes = path / "workspace" if (path / "workspace").is_dir() else path
    agents = [
        [*at.glob("sessions/*"), *at.glob(_DATABASE)] for at in sorted(path.glob("agents/*/"))
    ]
    if not agents and not any((notes / name).exists() for name in (*TEMPLATE_FILES, "memory")):
        if "openclaw" not in sources_of(path):
            raise UsageError(f"{path} has no agents or workspace folder, so it is not OpenClaw's.")
        agents = [[path, *path.glob("*"), *path.glob("sessions/*"), *path.glob(_DATABASE)]]
    for files in agents:
        _import_agent(writer, sorted(filter(Path.is_file, files)))
    targets = {name: name for name in TEMPLATE_FILES} | {"IDENTITY.md": "SOUL.md"}
    for name, target in targets.items():
        merge_file(writer, notes / name, target)
    count_other_files(writer, (file for file in notes.glob("*.md") if file.name not in targets))
    for note, stem in notes_in(writer, notes / "memory"):
        merge_file(writer, note, f"memory/{stem}.md")
    for root in dict.fromkeys((notes, path)):
        copy_skills(writer, root)
    for other in sorted(path.glob("workspace-*/")):
        writer.workspace.warn(f"{other} has another agent's notes. Import them by that path.")
        writer.counts.skipped["other agent's workspace"] += 1


def _import_agent(writer: ImportWriter, files: list[Path]) -> None:
    sessions: dict[str, list[_Transcript]] = defaultdict(list)
    keys: dict[str, str] = {}
    with ExitStack() as open_files:
        for file in files:
            if name := _FILE_NAME.fullmatch(file.name):
                state = name["archive"] or name["copy"] or "current"
                sessions[name["session"]].append(_Transcript(state, file, lines_of(file)))
            elif file.name == "sessions.json":
                with suppress(OSError, ValueError, RecursionError):
                    index = as_dict(json.loads(file.read_bytes())).items()
                    keys |= {str(as_dict(entry).get("sessionId")): key for key, entry in index}
            elif file.suffix == ".sqlite":
                with skip_if_damaged(writer, file):
                    db = open_files.enter_context(read_only(file))
                    for id, transcript in _stored_transcripts(db, file):
                        sessions[id].append(transcript)
                    rows = _select(db, "session_id, session_key", "session_windows")
                    keys |= {str(id): str(key) for id, key in rows}
            else:
                writer.counts.skipped[skip_reasons.OTHER_FILE] += 1
        for id, transcripts in writer.with_progress(list(sessions.items())):
            messages = _merged(writer, transcripts)
            if _UNATTENDED_KEY.match(str(keys.get(id))):
                messages = [message.skipped(skip_reasons.UNATTENDED) for message in messages]
            modified = mtime(transcripts[0].file)
            writer.add_chat(ImportedChat(f"openclaw-{id}", messages, modified, may_be_copied=True))


def _select(
    db: sqlite3.Connection, columns: str, table: str, rest: str = "", *values: object
) -> list[sqlite3.Row]:
    """No rows if this version of OpenClaw lacks the table."""
    try:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone():
            return []
        return db.execute(f"SELECT {columns} FROM {table} {rest}", values).fetchall()
    except sqlite3.DatabaseError as error:
        raise UsageError(str(error)) from error


def _stored_transcripts(db: sqlite3.Connection, file: Path) -> Iterator[tuple[str, _Transcript]]:
    def events(id: object) -> Iterator[bytes]:
        for row in _select(db, "*", "transcript_events", "WHERE session_id = ? ORDER BY seq", id):
            packed, text = dict(row).get("event_zstd"), dict(row).get("event_json")
            data = b"".join(lines_of(packed)) if packed else str(text).encode()
            yield data.replace(b"\n", b" ")

    def archived_events(archive: Path | bytes) -> Iterator[bytes]:
        for record in records(lines_of(archive), ImportCounts()):
            if record.get("kind") == "event":
                yield str(as_dict(record.get("row")).get("event_json")).encode()

    for (id,) in _select(db, "DISTINCT session_id", "transcript_events"):
        yield str(id), _Transcript("current", file, events(id))
    columns = "session_id, archive_name, archive_blob"
    for id, name, blob in _select(db, columns, "session_transcript_cold_archives"):
        archive = blob or file.parents[1] / "sessions" / "cold" / Path(name).name
        yield str(id), _Transcript("current", file, archived_events(archive))
    columns = "session_id, reason, archive_blob"
    for id, reason, blob in _select(db, columns, "session_transcript_archives"):
        state = "reset" if reason == "reset" else "deleted"
        yield str(id), _Transcript(state, file, lines_of(blob))


def _merged(writer: ImportWriter, transcripts: list[_Transcript]) -> list[ImportedMessage]:
    """One session's messages, each once. A checkpoint can hold some that the session has lost."""
    is_deleted = any(transcript.state == "deleted" for transcript in transcripts)
    parts, seen = [], set[object]()
    for state, file, lines in sorted(transcripts, key=lambda item: _STATES.index(item.state)):
        with skip_if_damaged(writer, file):
            messages = _messages(records(lines, writer.counts), writer.counts)
            if is_deleted and state in ("deleted", "checkpoint"):
                messages = [replace(message, skip=skip_reasons.DELETED) for message in messages]
            new = [message for message in messages if _identity(message) not in seen]
            seen.update(map(_identity, new))
            writer.counts.skipped[skip_reasons.COPY] += len(messages) - len(new)
            parts += [new] if new else []
    parts.sort(key=lambda part: part[0].time.timestamp() if part[0].time else 0)
    return [message for part in parts for message in part]


def _identity(message: ImportedMessage) -> object:
    return message.time, message.role, message.source_text or message.text


def _messages(events: Iterable[Record], counts: ImportCounts) -> list[ImportedMessage]:
    """Events form a tree, and the conversation is the branch that ends in the last one."""
    parents: dict[str, str | None] = {}
    messages: dict[str, ImportedMessage] = {}
    side_entries, leaf, last_reply = set(), None, ""
    for number, event in enumerate(events):
        id, body = str(event.get("id") or number), as_dict(event.get("message"))
        if id in parents:
            counts.skipped[skip_reasons.COPY] += 1
            continue
        if event.get("type") != "session":
            # An event with no parent starts afresh, as after a reset, and abandons no branch.
            parent = event.get("targetId" if event.get("type") == "leaf" else "parentId")
            parents[id] = str(parent) if str(parent) in parents else leaf
            if event.get("appendMode") == "side" and event.get("type") != "leaf":
                side_entries.add(id)
            else:
                leaf = id
        role, text = body.get("role"), content_text(body.get("content"))
        time = local_time(event.get("timestamp") or body.get("timestamp"))
        if event.get("type") != "message":
            counts.skipped[skip_reasons.NOT_A_MESSAGE] += 1
        elif role == "user":
            messages[id] = openclaw_text.user_message(ImportedMessage(role, text, time), body)
            last_reply = ""
        elif role == "assistant" and text.strip():
            reply = openclaw_text.reply(ImportedMessage(role, text, time), body)
            # A reply is logged again when it is delivered to a chat app.
            is_copy = body.get("model") == "delivery-mirror" and reply.text.strip() == last_reply
            messages[id] = reply.skipped(skip_reasons.COPY) if is_copy else reply
            last_reply = reply.text.strip() or last_reply
        else:
            counts.skipped[skip_reasons.TOOL] += 1
    messages = dict(zip(messages, _without_silent_turns(list(messages.values())), strict=True))
    prompts = [message for message in messages.values() if message.role == "user"]
    if prompts and (
        openclaw_text.is_subagent_brief(prompts[0]) or all(item.skip for item in prompts)
    ):
        return [message.skipped(skip_reasons.UNATTENDED) for message in messages.values()]
    live = live_branch(parents, leaf) | side_entries
    return [
        message if id in live else message.skipped(skip_reasons.ABANDONED)
        for id, message in messages.items()
    ]


def _without_silent_turns(messages: list[ImportedMessage]) -> Iterator[ImportedMessage]:
    """Nobody saw the replies to a heartbeat that ended with nothing to report."""
    starts = [at for at, message in enumerate(messages) if message.role == "user"]
    for start, end in pairwise([0, *starts, len(messages)]):
        turn = messages[start:end]
        if (
            turn
            and turn[0].role == "user"
            and turn[0].skip
            and openclaw_text.reports_nothing(turn[-1])
        ):
            turn = [message.skipped(skip_reasons.PROGRAM_TEXT) for message in turn]
        yield from turn
