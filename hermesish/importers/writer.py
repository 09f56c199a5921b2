"""Writes other programs' conversations into a workspace, each message once."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.importers import skip_reasons
from hermesish.schema.events import ERASED, Event, Message, SessionStart, Title
from hermesish.store.reader import IndexReader
from hermesish.store.sessions import SessionBusy, new_start, safe_name
from hermesish.text import replace_surrogates
from hermesish.workspace import Workspace

T = TypeVar("T")

_ID_LENGTH = 16
_MAX_LOGGING_DELAY = timedelta(minutes=1)


class ImportedMessage(Struct, frozen=True):
    role: Literal["user", "assistant"]
    text: str
    time: datetime | None
    name: str | None = None
    skip: str = ""
    """The reason why it is only counted."""
    source_text: str = ""
    """The text before cleaning. Ids are made from it, so better cleaning makes no duplicates."""
    source_id: str = ""
    """Identifies it in place of its time, where the source gives copies a new time."""

    def skipped(self, reason: str) -> "ImportedMessage":
        return replace(self, skip=self.skip or reason)

    def cleaned(self, text: str) -> "ImportedMessage":
        """With `text` as what is left once the program's own text is removed."""
        if text.strip() == self.text.strip():
            return self
        message = replace(self, text=text.strip(), source_text=self.source_text or self.text)
        return message if message.text else message.skipped(skip_reasons.PROGRAM_TEXT)


class ImportedChat(Struct, frozen=True):
    session: str
    messages: Sequence[ImportedMessage]
    default_time: datetime
    """Used where the source gives no time."""
    title: str = ""
    in_parts: bool = False
    """More of the same session may follow."""
    may_be_copied: bool = False
    """The source copies messages into a session that branches off."""
    folder: str = ""
    """Where it was held, if the source says."""


class ImportCounts(Struct):
    """What was imported, by kind, and what was skipped, by reason."""

    imported: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    uncleaned_sessions: set[str] = field(default_factory=set)
    """Sessions in which an earlier import stored the program's own text."""


class ImportWriter:
    def __init__(self, workspace: Workspace, origin: str, *, dry_run: bool = False) -> None:
        self.workspace = workspace
        self.origin = origin
        self.dry_run = dry_run
        self.counts = ImportCounts()
        self.progress: Callable[[float], object] = lambda share: None
        self._seen: dict[str, Counter[str]] = defaultdict(Counter)
        self._ids: set[str] = set()
        workspace.index.catch_up()

    def next_file(self) -> None:
        self._seen.clear()
        if not self.dry_run:
            self.workspace.index.catch_up()

    def with_progress(self, items: Sequence[T]) -> Iterator[T]:
        for done, item in enumerate(items):
            self.progress(done / len(items))
            yield item

    def add_chat(
        self, chat: ImportedChat, *, duplicate_window: timedelta = timedelta(seconds=1)
    ) -> None:
        """Add what is missing. In a session, the same text within the window is a duplicate."""
        logs, session = self.workspace.logs, safe_name(chat.session)
        stored = logs.read(session) if logs.path(session).exists() else []
        logged = list(to_log_messages(chat, self._seen[session] if chat.in_parts else None))
        stored_texts = {event.id: event.text for event in stored if isinstance(event, Message)}
        wanted = []
        for source, message in zip(chat.messages, logged, strict=True):
            if reason := source.skip or ("" if source.text.strip() else skip_reasons.EMPTY):
                self.counts.skipped[reason] += 1
            else:
                wanted.append(message)
            if _was_stored_uncleaned(source, stored_texts.get(message.id)):
                self.counts.uncleaned_sessions.add(session)
        new = list(_not_yet_stored(wanted, stored, duplicate_window))
        elsewhere = self.workspace.index.read(lambda reader: _indexed_ids(reader, new), fresh=False)
        new = [item for item in new if item.id not in elsewhere and item.id not in self._ids]
        self.counts.skipped["message that is here already"] += len(wanted) - len(new)
        erased = self._erased_ids(new, logged, [] if chat.in_parts else stored, duplicate_window)
        self.counts.skipped["message from the time of an erased one"] += len(erased)
        new = [message for message in new if message.id not in erased]
        self._ids.update(message.id for message in new if chat.may_be_copied)
        if not new:
            return
        opening = [] if stored else self._session_header(chat, new[0])
        try:
            if not self.dry_run:
                logs.append_events(session, [*opening, *new])
        except SessionBusy:
            self.counts.skipped["message of a session that is open in a chat"] += len(new)
            return
        self.counts.imported.update({"session": int(not stored), "message": len(new)})

    def _erased_ids(
        self,
        new: Sequence[Message],
        incoming: Sequence[Message],
        stored: Sequence[Event],
        within: timedelta,
    ) -> set[str]:
        """A message that was erased under another id, such as the hook's, is known by its time."""
        erased_ids = self.workspace.long_term.memory_state.erased_ids
        other_ids = erased_ids - {message.id for message in incoming}
        erased = [event for event in stored if isinstance(event, Message) and event.id in other_ids]
        within = min(within, _MAX_LOGGING_DELAY)
        return {
            message.id
            for message in new
            if message.id in erased_ids
            or any(
                event.role == message.role and abs(event.created_at - message.created_at) < within
                for event in erased
            )
        }

    def _session_header(self, chat: ImportedChat, first: Message) -> list[Event]:
        start: SessionStart = new_start(
            chat.folder, id=_id("start", first.id), time=first.time, origin=self.origin
        )
        title = Title(
            id=_id("title", first.id), time=first.time, text=replace_surrogates(chat.title)
        )
        return [start, title] if chat.title.strip() else [start]


def to_log_messages(chat: ImportedChat, seen: Counter[str] | None = None) -> Iterator[Message]:
    """Ids are hashes of the content, so that a second import recognises the messages."""
    seen = Counter() if seen is None else seen
    moment = next((message.time for message in chat.messages if message.time), chat.default_time)
    for message in chat.messages:
        moment = message.time or moment
        when = str(message.time.timestamp()) if message.time else chat.session
        base = _id(message.source_id or when, message.role, message.source_text or message.text)
        occurrence = seen[base] + 1
        seen[base] += not message.skip
        yield Message(
            id=_id(base, str(occurrence)),
            time=moment.isoformat(),
            role=message.role,
            text=replace_surrogates(message.text),
            name=message.name,
        )


def _id(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:_ID_LENGTH]


def _was_stored_uncleaned(source: ImportedMessage, stored_text: str | None) -> bool:
    if source.skip in (skip_reasons.PROGRAM_TEXT, skip_reasons.UNATTENDED):
        return stored_text not in (None, ERASED)
    return bool(source.source_text) and stored_text == source.source_text


def _not_yet_stored(
    messages: Sequence[Message], stored: Sequence[Event], within: timedelta
) -> Iterator[Message]:
    ids = {event.id for event in stored}
    incoming = [message for message in messages if message.id not in ids]
    times: dict[tuple[str, str], list[datetime]] = defaultdict(list)
    for event in stored:
        # What an import wrote is matched by its id alone.
        if isinstance(event, Message) and len(event.id) != _ID_LENGTH:
            times[event.role, event.text.strip()].append(event.created_at)
    for message in incoming:
        same_text_times = times[message.role, message.text.strip()]
        if match := next(
            (time for time in same_text_times if abs(time - message.created_at) < within), None
        ):
            same_text_times.remove(match)
        else:
            yield message


def _indexed_ids(reader: IndexReader, messages: Sequence[Message]) -> set[str]:
    return {row.key for row in reader.with_keys(message.id for message in messages)}
