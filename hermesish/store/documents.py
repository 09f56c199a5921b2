"""What is searchable in a workspace, and how each file splits into documents."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from hermesish.events import Compression, Event, Message
from hermesish.files import decode
from hermesish.store.markdown import CORE_FILES, without_comments
from hermesish.text import mask_secrets

SEARCH_TOOL = "search_sessions"
KINDS = ("message", "attachment", "summary", "note", "core", "skill")

_PASSAGE_BREAK = re.compile(r"\n\s*\n|\n(?=[-*+] |\d+[.)] |・)|^#{1,6} .*$", re.M)


@dataclass(frozen=True, slots=True)
class Document:
    key: str
    kind: str
    role: str | None
    name: str | None
    time: datetime
    text: str


def source_files(root: Path) -> dict[str, os.stat_result]:
    """Each searchable file, by its path from the root."""
    names = list(CORE_FILES)
    for folder, suffix in (("sessions", ".jsonl"), ("memory", ".md")):
        if (root / folder).is_dir():
            listed = os.listdir(root / folder)  # noqa: PTH208  Several times faster than pathlib.
            names += [f"{folder}/{name}" for name in listed if name.endswith(suffix)]
    names += [path.relative_to(root).as_posix() for path in root.glob("skills/**/SKILL.md")]
    found = {}
    for name in names:
        try:
            found[name] = os.stat(f"{root}/{name}")  # noqa: PTH116
        except OSError:
            continue
    return found


def session_of(source: str) -> str | None:
    return source[len("sessions/") : -len(".jsonl")] if source.startswith("sessions/") else None


def from_event(event: Event) -> Iterator[Document]:
    if isinstance(event, Compression) and event.summary:
        yield Document(event.id, "summary", None, None, event.moment, mask_secrets(event.summary))
    # What a search returned is a copy of what is indexed already.
    if isinstance(event, Message) and (event.role, event.name) != ("tool", SEARCH_TOOL):
        if event.text.strip():
            text = mask_secrets(event.text)
            yield Document(event.id, "message", event.role, event.name, event.moment, text)
        for number, attachment in enumerate(event.attachments, 1):
            text = mask_secrets(f"{attachment.path}\n{attachment.text}")
            yield Document(f"{event.id}.{number}", "attachment", None, None, event.moment, text)


def from_markdown(source: str, data: bytes, modified: float) -> Iterator[Document]:
    kind = {"memory": "note", "skills": "skill"}.get(source.partition("/")[0], "core")
    try:
        time = datetime.fromisoformat(Path(source).name[:10]).astimezone()
    except (ValueError, OverflowError):
        time = datetime.fromtimestamp(int(modified)).astimezone()
    passages = _PASSAGE_BREAK.split(mask_secrets(without_comments(decode(data).text)))
    for number, passage in enumerate(filter(None, map(str.strip, passages)), 1):
        yield Document(f"{source}#{number}", kind, None, None, time, passage.removeprefix("- "))
