"""OpenClaw's folder: a Markdown workspace, and transcripts as JSON Lines or in SQLite."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import zstandard

from hermesish.errors import UsageError
from hermesish.importers.markdown import copy_skills, merge_file
from hermesish.importers.parsing import as_dict, content_text, local_time, mtime, read_only, records
from hermesish.importers.writer import ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.jsonl import Record
from hermesish.store.markdown import CORE_FILES


def run(writer: ImportWriter, path: Path) -> None:
    notes = path / "workspace" if (path / "workspace").is_dir() else path
    patterns = ("sessions/*.jsonl", "sessions/*.jsonl.zst", "agent/openclaw-agent.sqlite")
    files = [file for pattern in patterns for file in sorted(path.glob(f"agents/*/{pattern}"))]
    if not files and not any((notes / name).exists() for name in (*CORE_FILES, "memory")):
        raise UsageError(f"{path} has no agents or workspace folder, so it is not OpenClaw's.")
    for file in writer.with_progress(files):
        try:
            for session, lines in _transcripts(file):
                messages = list(_messages(writer, records(lines, writer.counts)))
                writer.add_chat(
                    ImportedChat(f"openclaw-{session}", messages, mtime(file), may_be_copied=True)
                )
        except (zstandard.ZstdError, UsageError) as error:
            writer.workspace.warn(f"{file} could not be read to its end: {error}")
            writer.counts.skipped["damaged file"] += 1
    for name in CORE_FILES:
        merge_file(writer, notes / name, name)
    merge_file(writer, notes / "IDENTITY.md", "SOUL.md")
    for note in sorted(notes.glob("memory/*.md")):
        merge_file(writer, note, f"memory/{note.name}")
    for root in dict.fromkeys((notes, path)):
        copy_skills(writer, root)


def _transcripts(file: Path) -> Iterator[tuple[str, Iterable[bytes]]]:
    if file.suffix == ".sqlite":
        with read_only(file) as db:
            ids = db.execute("SELECT DISTINCT session_id FROM transcript_events").fetchall()
            query = "SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq"
            for (id,) in ids:
                yield str(id), (_event(dict(row)) for row in db.execute(query, (id,)))
        return
    with file.open("rb") as stream:
        if file.suffix == ".zst":
            unpacked = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
            yield file.name.partition(".jsonl")[0], io.BufferedReader(unpacked)
        else:
            yield file.stem, stream


def _event(row: Record) -> bytes:
    if packed := row.get("event_zstd"):
        return zstandard.ZstdDecompressor().decompressobj().decompress(packed)
    return str(row.get("event_json") or "").replace("\n", " ").encode()


def _messages(writer: ImportWriter, events: Iterable[Record]) -> Iterator[ImportedMessage]:
    """Events form a tree, and the conversation is the branch that ends in the last one."""
    parents: dict[str, str | None] = {}
    messages: dict[str, ImportedMessage] = {}
    last = None
    for number, event in enumerate(events):
        if event.get("type") == "session":
            continue
        id, message = str(event.get("id") or number), as_dict(event.get("message"))
        # An event with no parent starts afresh, as after a reset, and abandons no branch.
        parents[id], last = str(event.get("parentId") or last or "") or None, id
        role, text = message.get("role"), content_text(message.get("content"))
        if event.get("type") == "message" and role in ("user", "assistant") and text.strip():
            messages[id] = ImportedMessage(
                role, text, local_time(event.get("timestamp") or message.get("timestamp"))
            )
        elif event.get("type") == "message":
            writer.counts.skipped["tool call or result"] += 1
    live = set()
    while last in parents and last not in live:
        live.add(last)
        last = parents[last]
    is_whole = last is None
    for id, kept in messages.items():
        if id in live or not is_whole:
            yield kept
        else:
            writer.counts.skipped["message on an abandoned branch"] += 1
