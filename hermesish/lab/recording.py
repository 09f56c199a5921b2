"""A conversation to replay, as the requests that were made in it."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.context.conversation import Conversation
from hermesish.errors import UsageError
from hermesish.schema.events import Attachment, Clear, Event, Message, ToolCall
from hermesish.store.chat_file import read_chat
from hermesish.store.jsonl import DamagedLine
from hermesish.store.logs import parse_lines

SAMPLES = Path(__file__).parent / "samples"

_DEFAULT_START = datetime(2026, 1, 1, 9, tzinfo=UTC)
_PLACEHOLDER = "…"


class Round(Struct):
    """One request. A turn has one, and another after each reply that calls tools."""

    turn: int
    time: datetime
    starts_empty: bool
    """It is the first of a session, or follows /clear."""
    added: list[Message] = field(default_factory=list)
    """What the request adds to the one before: the user's message, or the results of tools."""
    reply: Message = field(default_factory=lambda: Message(role="assistant", text=""))
    is_answered: bool = False


class RecordedMessage(Struct, frozen=True):
    message: Message
    turn: int
    first_sent: int
    """The round whose request is the first to hold it."""


class Recording(Struct):
    title: str
    rounds: list[Round] = field(default_factory=list)
    messages: dict[int, RecordedMessage] = field(default_factory=dict)
    """By the number that probes give as evidence."""
    probe_file: Path | None = None
    workspace_path: Path | None = None
    """Where a session came from. The replay uses that workspace's SOUL.md and other core files."""
    window: int | None = None
    """That of the model which held the conversation, if the log says."""

    @property
    def turns(self) -> int:
        return self.rounds[-1].turn + 1

    def add(
        self, number: int, message: Message, time: datetime | None, *, starts_empty: bool = False
    ) -> None:
        """Consecutive messages with one role are joined, because the agent's roles alternate."""
        current = self._round_for(message, time, starts_empty=starts_empty or not self.rounds)
        if message.role == "assistant":
            current.reply, current.is_answered = _joined(current.reply, message), True
        elif message.role == "user" and current.added:
            current.added[0] = _joined(current.added[0], message)
        else:
            current.added.append(message)
        first_sent = len(self.rounds) - (message.role != "assistant")
        self.messages[number] = RecordedMessage(message, current.turn, first_sent)

    def finish(self) -> Self:
        """Give every turn a message, and every request a reply."""
        if not self.rounds:
            raise UsageError(f"{self.title} holds no messages.")
        for current in self.rounds:
            current.added = list(map(_not_empty, current.added))
            current.reply = _not_empty(current.reply)
        return self

    def _round_for(self, message: Message, time: datetime | None, *, starts_empty: bool) -> Round:
        last = self.rounds[-1] if self.rounds else None
        if last and not starts_empty and _belongs_to(last, message):
            return last
        starts_turn = starts_empty or message.starts_turn
        time = time or (last.time + timedelta(minutes=1) if last else _DEFAULT_START)
        self.rounds.append(new := Round(last.turn + starts_turn if last else 0, time, starts_empty))
        if starts_empty and message.role != "user":
            new.added.append(Message(role="user", text=""))
        return new


def _belongs_to(current: Round, message: Message) -> bool:
    if message.role == "assistant":
        return not current.reply.tool_calls
    return not current.is_answered and current.added[-1].role == message.role


def _joined(first: Message, second: Message) -> Message:
    text = f"{first.text}\n\n{second.text}" if first.text else second.text
    files, piped = first.attachments + second.attachments, first.piped or second.piped
    return replace(second, text=text, attachments=files, piped=piped)


def _not_empty(message: Message) -> Message:
    is_empty = message.role != "tool" and not (message.text.strip() or message.tool_calls)
    return replace(message, text=_PLACEHOLDER) if is_empty else message


def _text_only(message: Message) -> Message:
    """Without what belongs to the original model or workspace, such as usage and reasoning."""
    return Message(
        role=message.role,
        text=message.text,
        name=message.name,
        attachments=tuple(Attachment(file.path, file.text) for file in message.attachments),
        piped=message.piped,
        tool_calls=tuple(
            ToolCall(call.id, call.name, call.arguments) for call in message.tool_calls
        ),
        tool_call_id=message.tool_call_id,
        steering=message.steering,
    )


def from_sessions(title: str, sessions: Iterable[list[Event]]) -> Recording:
    """One after the other, each starting with an empty context."""
    recording = Recording(title)
    for conversation in map(Conversation, sessions):
        boundaries = conversation.boundaries
        starts = {0, *(cut.start for cut in boundaries if isinstance(cut.event, Clear))}
        for position, message in enumerate(conversation.messages):
            number, time = len(recording.messages), message.created_at
            recording.add(number, _text_only(message), time, starts_empty=position in starts)
        recording.window = conversation.window or recording.window
    return recording.finish()


def from_file(path: Path, title: str = "") -> Recording:
    """A chat file, or a session log."""
    with path.open("rb") as file:
        is_log = b'"type":"session"' in file.readline(10_000).replace(b" ", b"")
    if is_log:
        lines = parse_lines(path.read_bytes(), Event)
        events = [line for line in lines if not isinstance(line, DamagedLine)]
        return from_sessions(path.name, [events])
    recording = Recording(title or path.name)
    for line in read_chat(path):
        message = Message(role=line.role, text=line.text, name=line.name)
        recording.add(line.number, message, line.time)
    return recording.finish()
