"""What is searchable in a workspace, and how each file splits into documents."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from hermesish.files import decode
from hermesish.schema.events import ERASED, Message, parse_timestamp
from hermesish.schema.journal import MemoriesAdded
from hermesish.store.markdown import CORE_FILES, without_comments
from hermesish.store.skill_files import skill_paths
from hermesish.text import mask_secrets

SEARCH_TOOL = "search_sessions"
KINDS = ("message", "memory", "note", "core", "skill", "attachment")

_PASSAGE_BREAK = re.compile(r"\n\s*\n|\n(?=[-*+] |\d+[.)] |・)|^#{1,6} .*$", re.M)


@dataclass(frozen=True, slots=True)
class Document:
    key: str
    kind: str
    role: str | None
    name: str | None
    time: datetime
    text: str
    echo: bool = False
    """A reply that may only repeat what was recalled, and so does not count as a repeat."""


def source_files(root: Path) -> dict[str, str]:
    """Each searchable file, by its path from the root, with its size and modification time."""
    found = {}
    for folder, suffix in (("sessions", ".jsonl"), ("journal", ".jsonl"), ("memory", ".md")):
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                if entry.name.endswith(suffix):
                    with suppress(OSError):
                        found[f"{folder}/{entry.name}"] = _stamp(entry.stat())
    for path in [*(root / name for name in CORE_FILES), *skill_paths(root)]:
        with suppress(OSError):
            found[path.relative_to(root).as_posix()] = _stamp(path.stat())
    return found


def _stamp(stat: os.stat_result) -> str:
    return f"{stat.st_size} {stat.st_mtime_ns}"


def session_of(source: str) -> str | None:
    return source[len("sessions/") : -len(".jsonl")] if source.startswith("sessions/") else None


def from_message(message: Message, *, echo: bool) -> Iterator[Document]:
    # What a search returned is a copy of what is indexed already.
    if (message.role, message.name) == ("tool", SEARCH_TOOL):
        return
    if message.text.strip() and message.text != ERASED:
        text = mask_secrets(message.text)
        yield Document(
            message.id, "message", message.role, message.name, message.created_at, text, echo
        )
    for number, attachment in enumerate(message.attachments, 1):
        text = mask_secrets(f"{attachment.path}\n{attachment.text}")
        yield Document(f"{message.id}.{number}", "attachment", None, None, message.created_at, text)


def from_memories(entry: MemoriesAdded) -> Iterator[Document]:
    for memory in entry.memories:
        with suppress(ValueError):
            time = parse_timestamp(memory.time)
            yield Document(memory.id, "memory", None, None, time, mask_secrets(memory.text))


def from_markdown(source: str, data: bytes, modified: float) -> Iterator[Document]:
    kind = {"memory": "note", "skills": "skill"}.get(source.partition("/")[0], "core")
    try:
        time = datetime.fromisoformat(Path(source).name[:10]).astimezone()
    except (ValueError, OverflowError):
        time = datetime.fromtimestamp(int(modified)).astimezone()
    passages = _PASSAGE_BREAK.split(mask_secrets(without_comments(decode(data).text)))
    for number, passage in enumerate(filter(None, map(str.strip, passages)), 1):
        yield Document(f"{source}#{number}", kind, None, None, time, passage.removeprefix("- "))
