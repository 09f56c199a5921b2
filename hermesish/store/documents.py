"""What is searchable in a workspace, and how each file splits into documents."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from hermesish.files import decode
from hermesish.nlp.project_references import split_by_subject
from hermesish.nlp.sentence_classifier import bundled_classifiers
from hermesish.nlp.upcoming_dates import upcoming_dates
from hermesish.schema.events import ERASED, Message, known, parse_timestamp
from hermesish.schema.journal import BY_ASSISTANT, FutureRequests, MemoriesAdded
from hermesish.store.markdown import CORE_FILES, without_comments
from hermesish.store.skill_files import skill_paths
from hermesish.store.work.records import TurnRecord
from hermesish.text import lazy_pattern, mask_secrets, split_passages, split_sentences

SEARCH_TOOL = "search_sessions"
KINDS = ("message", "memory", "note", "core", "skill", "attachment", "work")
FUTURE_REQUEST = "future_request"
"""The kind of a document that only leads recall to its memory, and is never a hit itself."""
MEMORY_LASTING = 3.0
"""The log-odds that a memory is lasting. No sentence counts as more so."""
_MIN_LASTING = -1.5

_PASSAGE_BREAK = lazy_pattern(r"\n\s*\n|\n(?=[-*+] |\d+[.)] |・)|^#{1,6} .*$", re.M)


class Document(Struct, frozen=True):
    key: str
    kind: str
    role: str | None
    name: str | None
    time: datetime
    text: str
    echo: bool = False
    """A reply that may only repeat what was recalled, and so does not count as a repeat."""
    about_user: bool = False
    """It is what the user typed or a memory, and so may belong to the profile."""
    project: str | None = None
    """Where it was said."""
    project_only: bool = False
    """It is about that project, and is not recalled in another."""

    def passages(self, length: int) -> Iterator[tuple[str, bool]]:
        """Each with its own `project_only`: one message may also speak of the person."""
        is_mixed = self.project_only and self.role == "user"
        pieces = split_by_subject(self.text) if is_mixed else [(self.text, self.project_only)]
        for text, project_only in pieces:
            yield from ((passage, project_only) for passage in split_passages(text, length))

    def lasting(self, passage: str) -> float | None:
        """The log-odds that this part says something lasting about the user, unless very low."""
        if self.kind == "memory" or not self.about_user:
            return MEMORY_LASTING if self.about_user else None
        classifier = bundled_classifiers().lasting
        odds = max(map(classifier.log_odds, split_sentences(passage)), default=_MIN_LASTING)
        return round(min(odds, MEMORY_LASTING - 0.01), 2) if odds > _MIN_LASTING else None

    def last_day(self, passage: str) -> str | None:
        """The last day that this part looks ahead to. A birthday has no last one."""
        if not (self.about_user or self.kind == "core"):
            return None
        found = upcoming_dates(passage, self.time)
        return max((str(date.max if one.is_yearly else one.day) for one in found), default=None)


def source_files(root: Path, logs: Iterable[str] | None = None) -> dict[str, str]:
    """Each searchable file, by its path from the root, with its size and modification time.

    If `logs` is given, no other session's log is looked at.
    """
    found = {}
    folders = {"journal": ".jsonl", "memory": ".md"}
    for folder, suffix in (folders | {"sessions": ".jsonl"} if logs is None else folders).items():
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                if entry.name.endswith(suffix):
                    with suppress(OSError):
                        found[f"{folder}/{entry.name}"] = _stamp(entry.stat())
    for path in [*(root / name for name in (*CORE_FILES, *(logs or ()))), *skill_paths(root)]:
        with suppress(OSError):
            found[path.relative_to(root).as_posix()] = _stamp(path.stat())
    return found


def _stamp(stat: os.stat_result) -> str:
    return f"{stat.st_size} {stat.st_mtime_ns}"


def session_of(source: str) -> str | None:
    return source[len("sessions/") : -len(".jsonl")] if source.startswith("sessions/") else None


def from_message(
    message: Message, project: str | None, *, echo: bool, project_only: bool
) -> Iterator[Document]:
    # What a search returned is a copy of what is indexed already.
    if (message.role, message.name) == ("tool", SEARCH_TOOL):
        return
    if message.text.strip() and message.text != ERASED:
        text = mask_secrets(message.text)
        about_user = message.role == "user" and not message.piped
        speaker = message.role, message.name
        yield Document(
            message.id,
            "message",
            *speaker,
            message.created_at,
            text,
            echo,
            about_user,
            project,
            project_only,
        )
    for number, attachment in enumerate(message.attachments, 1):
        text = mask_secrets(f"{attachment.path}\n{attachment.text}")
        yield Document(f"{message.id}.{number}", "attachment", None, None, message.created_at, text)


def from_memories(entry: MemoriesAdded) -> Iterator[Document]:
    for memory in entry.memories:
        with suppress(ValueError):
            time = parse_timestamp(memory.time)
            role = "assistant" if memory.by == BY_ASSISTANT else None
            about_user = not (role or memory.namespace.startswith("/summaries"))
            text = mask_secrets(memory.text)
            project = known(memory.project)
            document = Document(memory.id, "memory", role, None, time, text, about_user=about_user)
            yield replace(document, project=project, project_only=bool(project))
    inline = (FutureRequests(new.id, new.time, new.future_requests) for new in entry.memories)
    for written in (*inline, *entry.future_requests):
        with suppress(ValueError):
            for number, request in enumerate(written.requests, 1):
                key, time = f"{written.memory}#{number}", parse_timestamp(written.time)
                yield Document(key, FUTURE_REQUEST, None, None, time, mask_secrets(request))


def from_work(record: TurnRecord) -> Document:
    document = Document(record.key, "work", None, None, record.request.created_at, str(record))
    return replace(document, project=record.project, project_only=bool(record.project))


def memory_of_request(key: str) -> str:
    return key.rpartition("#")[0]


def from_markdown(source: str, data: bytes, modified: float) -> Iterator[Document]:
    kind = {"memory": "note", "skills": "skill"}.get(source.partition("/")[0], "core")
    try:
        time = datetime.fromisoformat(Path(source).name[:10]).astimezone()
    except (ValueError, OverflowError):
        time = datetime.fromtimestamp(int(modified)).astimezone()
    passages = _PASSAGE_BREAK.split(mask_secrets(without_comments(decode(data).text)))
    for number, passage in enumerate(filter(None, map(str.strip, passages)), 1):
        yield Document(f"{source}#{number}", kind, None, None, time, passage.removeprefix("- "))
