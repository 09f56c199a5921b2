"""A conversation to replay, as turns."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hermesish.context.conversation import Conversation
from hermesish.context.request import full_text
from hermesish.errors import UsageError
from hermesish.llm.types import Reply
from hermesish.schema.events import Event, Message
from hermesish.store.chat_file import read_chat
from hermesish.store.jsonl import DamagedLine
from hermesish.store.logs import parse_lines

SAMPLES = Path(__file__).parent / "samples"

_DEFAULT_START = datetime(2026, 1, 1, 9, tzinfo=UTC)
_PLACEHOLDER = "…"


@dataclass
class RecordedTurn:
    time: datetime
    text: str = ""
    replies: list[Reply] = field(default_factory=list)
    tool_results: dict[str, str] = field(default_factory=dict)
    speakers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RecordedMessage:
    role: str
    text: str
    turn: int


@dataclass
class Recording:
    title: str
    turns: list[RecordedTurn] = field(default_factory=list)
    messages: dict[int, RecordedMessage] = field(default_factory=dict)
    """By the number that probes give as evidence."""
    probe_file: Path | None = None
    workspace_path: Path | None = None
    """Where a session came from. The replay uses that workspace's SOUL.md and other core files."""

    def add(self, number: int, message: Message, time: datetime | None) -> None:
        """Consecutive messages with one role are joined, because the agent's roles alternate."""
        text = full_text(message)
        if not self.turns or (message.starts_turn and self.turns[-1].replies):
            default = self.turns[-1].time + timedelta(minutes=1) if self.turns else _DEFAULT_START
            self.turns.append(RecordedTurn(time or default))
        turn = self.turns[-1]
        if message.name and message.role != "tool":
            turn.speakers[message.role] = message.name
        if message.role == "user":
            turn.text = _join(turn.text, text)
        elif message.role == "tool":
            turn.tool_results[message.tool_call_id or ""] = text
        else:
            if turn.replies and not turn.replies[-1].tool_calls:
                text = _join(turn.replies.pop().text, text)
            turn.replies.append(Reply(text, tool_calls=message.tool_calls))
        self.messages[number] = RecordedMessage(message.role, message.text, len(self.turns) - 1)

    def finish(self) -> "Recording":
        """Give every turn a message and a final reply."""
        if len(self.turns) < 2:
            raise UsageError(
                f"{self.title} has fewer than two turns, which is too few to compress."
            )
        for turn in self.turns:
            turn.text = turn.text if turn.text.strip() else _PLACEHOLDER
            turn.replies = [said for said in turn.replies if said.text.strip() or said.tool_calls]
            if not turn.replies or turn.replies[-1].tool_calls:
                turn.replies.append(Reply(_PLACEHOLDER))
        return self


def _join(first: str, second: str) -> str:
    return f"{first}\n\n{second}" if first else second


def from_events(title: str, events: list[Event]) -> Recording:
    recording = Recording(title)
    for number, message in enumerate(Conversation(events).messages):
        recording.add(number, message, message.created_at)
    return recording.finish()


def from_file(path: Path, title: str = "") -> Recording:
    """A chat file, or a session log."""
    with path.open("rb") as file:
        is_log = b'"type": "session"' in file.readline(1000)
    if is_log:
        lines = parse_lines(path.read_bytes(), Event)
        return from_events(path.name, [line for line in lines if not isinstance(line, DamagedLine)])
    recording = Recording(title or path.name)
    for line in read_chat(path):
        message = Message(role=line.role, text=line.text, name=line.name)
        recording.add(line.number, message, line.time)
    return recording.finish()
