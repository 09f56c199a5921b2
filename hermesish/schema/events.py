"""The lines of a session log. docs/log-format.md describes them for users."""

import secrets
import unicodedata
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any, Literal, TypeVar

import msgspec

from hermesish.errors import closest_match

FORMAT_VERSION = 1
ERASED = "[erased]"

Clock = Callable[[], datetime]
Role = Literal["user", "assistant", "tool"]
LedgerKind = Literal["decision", "todo", "changed", "read", "worked", "failed", "error", "id"]
Ending = Literal["stopped", "cut", "length"]


def local_now() -> datetime:
    return datetime.now().astimezone()


def new_id() -> str:
    return secrets.token_hex(6)


def known(text: str | None) -> str | None:
    """None for a field that is empty or was erased."""
    return None if text in ("", ERASED) else text


class LogValue(msgspec.Struct, frozen=True, omit_defaults=True):
    """A value inside an event."""


class Usage(LogValue, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None
    estimated: bool = False


class ToolCall(LogValue, frozen=True):
    id: str
    name: str
    arguments: str
    provider_data: dict[str, Any] = {}


class Attachment(LogValue, frozen=True):
    path: str
    text: str
    skill: str | None = None


class Picture(LogValue, frozen=True):
    name: str
    file: str
    """The copy that is sent, as a path from the workspace."""
    width: int
    height: int


class PromptSection(LogValue, frozen=True):
    """A piece of the fixed prompt, by the hash of the text that is sent."""

    name: str
    kind: Literal["prompt", "core", "project", "notes", "hint", "skills"]
    hash: str


def with_timezone(moment: datetime) -> datetime:
    """A time without a zone is local."""
    return moment if moment.tzinfo else moment.astimezone()


def parse_timestamp(time: str) -> datetime:
    return with_timezone(datetime.fromisoformat(time))


class LogLine(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    """The log fills in `id` and `time` when it appends a line."""

    id: str = ""
    time: str = ""

    @property
    def created_at(self) -> datetime:
        return parse_timestamp(self.time)


class Event(LogLine, frozen=True):
    """A line of a session log."""


class SessionStart(Event, frozen=True, tag="session"):
    machine: str = ""
    version: str = ""
    forked_from: str | None = None
    origin: str | None = None
    """The program or format that it came from, if not from a chat here."""
    folder: str | None = None
    project: str | None = None
    """The git root of the folder, or else the folder."""


class FolderChanged(Event, frozen=True, tag="folder"):
    """The session was resumed in another folder."""

    folder: str
    project: str


class ContextSnapshot(Event, frozen=True, tag="context"):
    """The model, files and tools used by later requests."""

    model: str
    window: int
    sections: tuple[PromptSection, ...] = ()
    tools: str | None = None
    simple_prompt: bool = False
    vision: bool = False


class Message(Event, frozen=True, tag="message"):
    role: Role
    text: str
    name: str | None = None
    attachments: tuple[Attachment, ...] = ()
    pictures: tuple[Picture, ...] = ()
    piped: bool = False
    steering: bool = False
    """The user sent it while a turn ran, and it belongs to that turn."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    reasoning: str = ""
    provider_data: dict[str, Any] = {}
    ending: Ending | None = None
    model: str | None = None
    purpose: str | None = None
    usage: Usage | None = None
    request_tokens: int = 0
    prefix_hash: str | None = None
    """A hash of the request that this reply's signed thinking followed."""
    seen_files: dict[str, str] = {}
    """Of a file that this tool call read or wrote: a hash of its text, by a hash of its path."""
    change: str | None = None
    """The id in the journal of the change that this tool call made to a file."""

    @property
    def starts_turn(self) -> bool:
        return self.role == "user" and not self.steering


class RecalledHit(LogValue, frozen=True):
    """A hit that was sent with a message. `line` is what the model was shown."""

    id: str
    line: str
    kind: str
    source: str
    time: str
    score: float = 0
    why: dict[str, float] = {}
    times: int = 1
    emotion: str | None = None


class Recall(Event, frozen=True, tag="recall"):
    target: str
    hits: tuple[RecalledHit, ...]


class Environment(Event, frozen=True, tag="environment"):
    """What the model is told of its folder, system and mode, from this message on."""

    target: str
    text: str


class ModelCall(Event, frozen=True, tag="call"):
    """A model call that made no message, kept for its cost."""

    purpose: str
    model: str
    usage: Usage


class LedgerEntry(LogValue, frozen=True):
    """An exact detail that is carried beside a summary."""

    kind: LedgerKind
    text: str
    source: str
    """The id of the message or attachment in which it last came up."""

    @property
    def message_id(self) -> str:
        return self.source.removesuffix(".1")


class Receipt(LogValue, frozen=True):
    """What a compression did and cost. Costs are in US dollars, and None if not known."""

    kept_messages: int = 0
    removed_messages: int = 0
    masked_outputs: int = 0
    notes: tuple[str, ...] = ()
    note_file: str = ""
    seconds: float = 0
    summary_tokens: int = 0
    summary_cost: float | None = None
    uncached_tokens: int = 0
    """How much of the next request is no longer in the provider's prompt cache."""
    cache_cost: float | None = None


class Compression(Event, frozen=True, tag="compression"):
    strategy: str
    first_kept: str
    opener: str | None = None
    """The id of the user message that began a turn in progress. It is still sent."""
    summary: str = ""
    instructions: tuple[str, ...] = ()
    masked: tuple[str, ...] = ()
    """The ids of the tool results whose text is no longer sent."""
    without_recall: tuple[str, ...] = ()
    """The ids of the user messages that are no longer sent with what was recalled for them."""
    tokens_before: int = 0
    tokens_after: int = 0
    model: str | None = None
    focus: str = ""
    manual: bool = False
    remark: str = ""
    ledger: tuple[LedgerEntry, ...] = ()
    receipt: Receipt | None = None
    edited: bool = False
    """It is the compression before, with a summary that the user changed."""
    user_lines: tuple[str, ...] = ()
    """The lines of the summary that the user wrote, which later summaries keep."""


class Excerpt(Event, frozen=True, tag="excerpt"):
    """From here on, only the start and the end of a message are sent."""

    target: str
    characters: int


class Overflow(Event, frozen=True, tag="overflow"):
    """The provider refused a request for its length, which corrects our token count."""

    request_tokens: int
    counted: int
    window: int


class ReasoningReset(Event, frozen=True, tag="reasoning_reset"):
    """The provider refused stored reasoning, so earlier replies are sent without theirs."""


class Pin(Event, frozen=True, tag="pin"):
    text: str


class Drop(Event, frozen=True, tag="drop"):
    """A pin or standing instruction is no longer sent."""

    text: str


class Threshold(Event, frozen=True, tag="threshold"):
    value: float


class Clear(Event, frozen=True, tag="clear"):
    pass


class Undo(Event, frozen=True, tag="undo"):
    """Reverts a compression, a clear, or a message with all the messages after it."""

    target: str


class Title(Event, frozen=True, tag="title"):
    text: str


class Failure(Event, frozen=True, tag="error"):
    text: str


LineT = TypeVar("LineT", bound=LogLine)


@cache
def _types(base: type[LogLine]) -> dict[object, Any]:
    return {kind.__struct_config__.tag: kind for kind in base.__subclasses__()}


def stamped(line: LineT, now: datetime, id: str = "") -> LineT:
    """The line with a new id and this time."""
    time = now.isoformat(timespec="milliseconds")
    return msgspec.structs.replace(line, id=id or new_id(), time=time)


def to_record(event: LogLine) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(event)
    return {"v": FORMAT_VERSION, "id": event.id, "time": event.time} | fields


def from_record(record: dict[str, Any], base: type[LineT]) -> LineT | None:
    """None for a type that this version does not know; ValueError for a malformed record."""
    name = record.get("type")
    if not isinstance(name, str):
        raise ValueError("it has no `type`")
    if name not in _types(base):
        normalized = unicodedata.normalize("NFKC", name).strip(" .").lower()
        if normalized in _types(base):
            return from_record(record | {"type": normalized}, base)
        if base is Event and "role" in record and closest_match(normalized, ["message"]):
            raise ValueError('its `type` should be "message"')
        return None
    try:
        event: LineT = msgspec.convert(record, _types(base)[name], strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error
    try:
        event.created_at.timestamp()
    except (ValueError, OverflowError, OSError) as error:
        raise ValueError("its `time` is not ISO 8601, like 2026-01-31T09:00:00+09:00") from error
    return event
