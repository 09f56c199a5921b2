"""Events as a reader sees them: live, resumed, in line mode or exported."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from hermesish.context.conversation import Conversation
from hermesish.context.receipt import kept_text, receipt_lines, receipt_title
from hermesish.context.tool_entry import StoredResults, ToolEntry
from hermesish.schema import events as ev
from hermesish.text import one_line, pluralize

_ENDINGS = {
    "stopped": "Stopped. The reply so far is kept.",
    "cut": "The reply was cut short; what came is kept.",
    "length": "The reply is unfinished: it reached the model's length limit.",
}


class TranscriptEntry(Struct, frozen=True):
    kind: Literal["user", "assistant", "quiet", "recall", "info", "warning"]
    text: str
    detail: str = ""
    """Shown when a quiet line is expanded."""
    id: str = ""


Entry = TranscriptEntry | ToolEntry


class Transcript:
    """Turns events into entries as they come. A tool call is held back until its result."""

    def __init__(self, stored: StoredResults | None = None) -> None:
        self._stored = stored
        self._calls: tuple[ev.ToolCall, ...] = ()
        self.open_calls: list[ev.ToolCall] = []
        """Those of the latest reply that have no result yet. The first is running."""

    def add(self, event: ev.Event) -> list[Entry]:
        if isinstance(event, ev.Message) and event.role == "tool":
            return [ToolEntry(self._take_call(event), event, self._stored)]
        is_new_message = isinstance(event, ev.Message) and not event.steering
        unfinished = self.end_turn() if is_new_message or isinstance(event, ev.Failure) else []
        if isinstance(event, ev.Message) and event.tool_calls:
            self._calls, self.open_calls = event.tool_calls, list(event.tool_calls)
        return [*unfinished, *_event_entries(event)]

    def end_turn(self) -> list[Entry]:
        """The calls that were stopped, or never started."""
        calls, self.open_calls = self.open_calls, []
        return [ToolEntry(call) for call in calls]

    def _take_call(self, result: ev.Message) -> ev.ToolCall:
        # Some servers give every call of a reply the same id, so the open ones come first.
        for call in (*self.open_calls, *self._calls):
            if call.id == result.tool_call_id:
                if call in self.open_calls:
                    self.open_calls.remove(call)
                return call
        return ev.ToolCall("", result.name or "tool", "")


def transcript_entries(
    events: Iterable[ev.Event], stored: StoredResults | None = None
) -> Iterator[Entry]:
    transcript = Transcript(stored)
    for event in events:
        yield from transcript.add(event)
    yield from transcript.end_turn()


def _event_entries(event: ev.Event) -> Iterator[TranscriptEntry]:
    match event:
        case ev.Message():
            yield from _message_entries(event)
        case ev.Compression():
            yield from _compression_entries(event)
        case ev.Recall() if event.hits:
            more = f" (and {len(event.hits) - 1} more)" if event.hits[1:] else ""
            title = f"Remembered: {one_line(address_to_user(event.hits[0].line), 110)}{more}"
            detail = "\n".join(address_to_user(hit.line) for hit in event.hits)
            yield TranscriptEntry("recall", title, detail, event.id)
        case ev.Clear():
            text = "Context cleared. The model no longer sees what is above."
            yield TranscriptEntry("quiet", text)
        case ev.Excerpt():
            text = "A message is too large, so only its start and end are sent. All is stored."
            yield TranscriptEntry("warning", text)
        case ev.Pin():
            yield TranscriptEntry("quiet", f"Pinned: {event.text}")
        case ev.Drop():
            yield TranscriptEntry("quiet", f"No longer carried: {event.text}")
        case ev.Failure():
            yield TranscriptEntry("warning", event.text)


def address_to_user(line: str) -> str:
    """A recalled line speaks to the model. This swaps its pronouns for display."""
    when, _, text = line.partition(": ")
    if ", a note in " in when:
        return line
    when = when.replace("you said", "I said").replace("your own", "my own")
    return f"{when.replace('the user', 'you')}: {text}"


def _message_entries(message: ev.Message) -> Iterator[TranscriptEntry]:
    if message.reasoning.strip():
        yield TranscriptEntry("quiet", "Thought", message.reasoning.strip())
    if message.text.strip():
        kind: Literal["user", "assistant"] = "user" if message.role == "user" else "assistant"
        yield TranscriptEntry(kind, message.text, id=message.id)
    for number, file in enumerate(message.attachments, 1):
        label = f"Attached {file.path}, {pluralize(len(file.text), 'character')}"
        yield TranscriptEntry("quiet", label, file.text, f"{message.id}.{number}")
    for picture in message.pictures:
        yield TranscriptEntry("quiet", f"Attached {picture.name}, {picture.width}×{picture.height}")
    if message.ending:
        # A stop is the user's own doing, and a cut comes with a failure that gives its cause.
        is_unexplained = message.ending == "length"
        yield TranscriptEntry("warning" if is_unexplained else "quiet", _ENDINGS[message.ending])


def _compression_entries(event: ev.Compression) -> Iterator[TranscriptEntry]:
    yield TranscriptEntry("quiet", receipt_title(event), kept_text(event), event.id)
    yield from (TranscriptEntry("quiet", line) for line in receipt_lines(event))
    if event.remark:
        yield TranscriptEntry("warning", event.remark)


def title(conversation: Conversation) -> str:
    first = next((message.text for message in conversation.messages if message.role == "user"), "")
    return one_line(conversation.title, 80) or one_line(first, 60)


def to_markdown(session: str, conversation: Conversation) -> str:
    parts = [f"# {_escaped(title(conversation) or session)}", f"Session `{session}`"]
    messages = {message.id: message for message in conversation.messages}
    for entry in transcript_entries(conversation.timeline):
        if isinstance(entry, ToolEntry):
            parts.append(f"> {_escaped(entry.heading)}")
            parts += [_fenced(text) for text in (entry.call.arguments, entry.detail) if text]
        elif entry.kind == "user":
            time = messages[entry.id].created_at
            parts += [f"## You, {time:%Y-%m-%d %H:%M}", _fenced(entry.text)]
        elif entry.kind == "assistant":
            parts += ["## Assistant", _close_open_fence(entry.text)]
        else:
            parts.append(f"> {_escaped(' '.join(entry.text.split()))}")
            parts += [_fenced(entry.detail)] if entry.detail else []
    return "\n\n".join(parts) + "\n"


def _escaped(line: str) -> str:
    return re.sub(r"([\\`*\[\]<>#&~|]|(?<!\w)_|_(?!\w))", r"\\\1", line)


def _fenced(text: str) -> str:
    """What the user typed is text, not Markdown, and a fence keeps it exactly."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _close_open_fence(text: str) -> str:
    """A reply that was stopped inside a code block must not turn the rest of the page into code."""
    opened = ""
    for fence, info in re.findall(r"^ {0,3}(`{3,}|~{3,})(.*)$", text, re.M):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not info.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text
