"""A Claude.ai export: conversations.json, and what Claude remembers in memories.json."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from hermesish.importers import skip_reasons
from hermesish.importers.export_archive import READ_ERRORS, conversations, is_zip, zip_members
from hermesish.importers.markdown import merge_text
from hermesish.importers.parsing import as_dict, content_text, live_branch, local_time, mtime
from hermesish.importers.writer import ImportCounts, ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.jsonl import Record
from hermesish.store.sessions import safe_name
from hermesish.text import lazy_pattern, replace_surrogates

_ROOT = "00000000-0000-4000-8000-000000000000"
# `text` has this in place of each block that is not text.
_PLACEHOLDER = lazy_pattern(
    r"```\nThis block is not supported on your current device yet\.\n```\n*"
)
_THINKING = lazy_pattern(r"<antThinking>.*?</antThinking>\s*", re.S)


def run(writer: ImportWriter, path: Path) -> None:
    for conversation in conversations(writer, path, "chat_messages", "Claude.ai"):
        started = local_time(conversation.get("created_at")) or mtime(path)
        session = f"claude-{conversation.get('uuid') or int(started.timestamp())}"
        messages = list(_messages(conversation, writer.counts))
        title = str(conversation.get("name") or "")
        writer.add_chat(ImportedChat(session, messages, started, title, may_be_copied=True))
    try:
        writer.counts.skipped["project"] += len(_records(path, "projects.json"))
        for memory in _records(path, "memories.json"):
            projects = as_dict(memory.get("project_memories"))
            for name, text in {"memory": memory.get("conversations_memory"), **projects}.items():
                note = f"memory/{safe_name(f'claude-{name}')}.md"
                merge_text(writer, replace_surrogates(content_text(text)), note)
    except (*READ_ERRORS, ValueError, RecursionError) as error:
        writer.workspace.warn(f"The memories or projects in {path} could not be read: {error}")
        writer.counts.skipped["damaged file"] += 1


def _records(path: Path, name: str) -> list[Record]:
    """Those of another file in the export."""
    if is_zip(path):
        pattern = re.compile(rf"(?:.*/)?{re.escape(name)}")
        files = [stream.read() for stream, _ in zip_members(path, pattern)]
    else:
        files = [file.read_bytes() for file in path.glob(name)]
    return [as_dict(item) for data in files for item in _as_list(json.loads(data))]


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


def _messages(conversation: Record, counts: ImportCounts) -> Iterator[ImportedMessage]:
    listed = map(as_dict, _as_list(conversation["chat_messages"]))
    entries = [(str(entry.get("uuid") or number), entry) for number, entry in enumerate(listed)]
    live = _shown_branch(dict(entries), str(conversation.get("current_leaf_message_uuid")))
    for id, entry in entries:
        if (sender := entry.get("sender")) not in ("human", "user", "assistant"):
            counts.skipped[skip_reasons.NOT_A_MESSAGE] += 1
            continue
        blocks, time = entry.get("content"), local_time(entry.get("created_at"))
        text = content_text(blocks or entry.get("text"))
        if sender == "assistant":
            message = ImportedMessage("assistant", text, time)
            message = message.cleaned(_THINKING.sub("", _PLACEHOLDER.sub("", text)))
        else:
            message = ImportedMessage("user", text or content_text(entry.get("text")), time)
        counts.skipped["attachment"] += len(
            _as_list(entry.get("files") or entry.get("attachments"))
        )
        yield message if id in live else message.skipped(skip_reasons.ABANDONED)


def _shown_branch(entries: dict[str, Record], leaf: str) -> set[str]:
    named = {id: str(entry.get("parent_message_uuid")) for id, entry in entries.items()}
    if entries.keys().isdisjoint(named.values()):  # Older exports name no parents.
        return set(entries)
    parents: dict[str, str | None] = {}
    for id, parent in named.items():
        parents[id] = (
            parent if parent in entries or parent == _ROOT else next(reversed(parents), None)
        )
    if leaf not in entries:  # The export seldom says, so it is the branch last added to.
        answered = set(parents.values())
        leaves = (id for id in reversed(entries) if id not in answered)
        leaf = max(leaves, key=lambda id: str(entries[id].get("created_at")), default="")
    return live_branch(parents, leaf)
