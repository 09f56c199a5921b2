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

_UNDATED = datetime(2026, 1, 1, 9, tzinfo=UTC)
_SILENCE = "…"


@dataclass
class RecordedTurn:
    time: datetime
    text: str = ""
    replies: list[Reply] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)
    speakers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Said:
    role: str
    text: str
    turn: int
    in_reply: bool


@dataclass
class Recording:
    title: str
    turns: list[RecordedTurn] = field(default_factory=list)
    said: dict[int, Said] = field(default_factory=dict)
    """By the number that probes give as evidence."""

    @property
    def has_tool_output(self) -> bool:
        return any(turn.results for turn in self.turns)

    def add(self, number: int, message: Message, time: datetime | None) -> None:
        """Messages in a row from one speaker join, because the agent takes turns."""
        text = full_text(message)
        if not self.turns or (message.role == "user" and self.turns[-1].replies):
            after_last = self.turns[-1].time + timedelta(minutes=1) if self.turns else _UNDATED
            self.turns.append(RecordedTurn(time or after_last))
        turn = self.turns[-1]
        if message.name and message.role != "tool":
            turn.speakers[message.role] = message.name
        if message.role == "user":
            turn.text = _joined(turn.text, text)
        elif message.role == "tool":
            turn.results[message.tool_call_id or ""] = text
        else:
            if turn.replies and not turn.replies[-1].tool_calls:
                text = _joined(turn.replies.pop().text, text)
            turn.replies.append(Reply(text, tool_calls=message.tool_calls))
        self.said[number] = Said(
            message.role, message.text, len(self.turns) - 1, message.role != "user"
        )

    def completed(self) -> "Recording":
        if len(self.turns) < 2:
            raise UsageError(
                f"{self.title} has fewer than two turns, which is too few to compress."
            )
        for turn in self.turns:
            turn.text = turn.text if turn.text.strip() else _SILENCE
            turn.replies = [it for it in turn.replies if it.text.strip() or it.tool_calls]
            if not turn.replies or turn.replies[-1].tool_calls:
                turn.replies.append(Reply(_SILENCE))
        return self


def _joined(first: str, second: str) -> str:
    return f"{first}\n\n{second}" if first else second


def from_events(title: str, events: list[Event]) -> Recording:
    recording = Recording(title)
    for number, message in enumerate(Conversation(events).messages):
        recording.add(number, message, message.created_at)
    return recording.completed()


def from_file(path: Path, title: str = "") -> Recording:
    """A chat file, or a session log."""
    with path.open("rb") as file:
        is_log = b'"type": "session"' in file.readline(1000)
    if is_log:
        events = [
            it for it in parse_lines(path.read_bytes(), Event) if not isinstance(it, DamagedLine)
        ]
        return from_events(path.name, events)
    recording = Recording(title or path.name)
    for line in read_chat(path):
        recording.add(
            line.number, Message(role=line.role, text=line.text, name=line.name), line.time
        )
    return recording.completed()
