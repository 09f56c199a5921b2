"""The prompts and the answer's schema for one extraction call."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from hermesish.llm.json_schema import NUMBER, TEXT, list_of, object_of, one_of
from hermesish.llm.types import Json
from hermesish.memory.state import MemoryEntry
from hermesish.nlp.relative_dates import resolved_dates
from hermesish.prompts import prompt
from hermesish.schema.events import Message
from hermesish.schema.results import EMOTIONS, SCENES, format_occasions
from hermesish.text import mask_secrets, one_line

MAX_ITEMS = 12
EVENT_STATUSES = ("happened", "retold", "planned", "denied")
_SHORT_ID_LENGTH = 4
_LABELS = {
    "emotions": list_of(object_of(name=one_of(EMOTIONS), level=NUMBER)),
    "importance": NUMBER,
    "urgency": NUMBER,
    "scenes": list_of(one_of(SCENES)),
    "entities": list_of(TEXT),
}


@dataclass(frozen=True)
class Batch:
    """What one extraction call is given."""

    session: str
    messages: Sequence[Message]
    kinds: Mapping[str, str]
    """The description of each kind of memory to look for, by its name."""
    known: Sequence[MemoryEntry]
    outside_replies: frozenset[str]
    """The ids of the replies that may repeat a page, a file or a paste."""

    @cached_property
    def known_by_short_id(self) -> dict[str, MemoryEntry]:
        """A whole id costs more tokens than many a memory."""
        starts = Counter(memory.id[:_SHORT_ID_LENGTH] for memory in self.known)
        return {
            start if starts[start := memory.id[:_SHORT_ID_LENGTH]] == 1 else memory.id: memory
            for memory in self.known
        }


def format_message(message: Message) -> str:
    dates = (
        resolved_dates(message.text[:2000], message.created_at) if message.role == "user" else {}
    )
    notes = "".join(f"; {words} = {day}" for words, day in dates.items())
    # Indented, so that no line of a text can pass for the start of a message.
    text = "\n  ".join(filter(str.strip, mask_secrets(message.text).splitlines()))
    return f"[{message.created_at:%a %Y-%m-%d}{notes}] {message.role}: {text}"


def format_known(memory: MemoryEntry, short_id: str) -> str:
    text = one_line(memory.stored.text, 400)
    if memory.occasions is None:
        return f"{short_id} ({memory.created_at:%Y-%m-%d}): {text}"
    return f'"{text}": {format_occasions(memory.dates())}'


def prompts(batch: Batch, *, with_labels: bool) -> tuple[str, str]:
    """The system prompt and the user message."""
    kinds = "\n".join(f"- {name}: {text}" for name, text in batch.kinds.items())
    labels = prompt("extract-labels", emotions=", ".join(EMOTIONS), scenes=", ".join(SCENES))
    labels = f"\n{labels}" if with_labels else ""
    known: list[str] = []
    events: list[str] = []
    for id, memory in batch.known_by_short_id.items():
        (known if memory.occasions is None else events).append(format_known(memory, id))
    sections = {"known": known, "events": events, "turns": map(format_message, batch.messages)}
    return (
        prompt("extract-memories", most=MAX_ITEMS, kinds=kinds, labels=labels),
        prompt("extract-memories-input", **{k: "\n".join(lines) for k, lines in sections.items()}),
    )


def answer_schema(batch: Batch, *, with_labels: bool) -> Json:
    fields = {"kind": one_of(batch.kinds), "project": TEXT, "supersedes": TEXT}
    memory = object_of(quote=TEXT, text=TEXT, **fields, **(_LABELS if with_labels else {}))
    event = object_of(quote=TEXT, text=TEXT, status=one_of(EVENT_STATUSES), date=TEXT)
    return object_of(memories=list_of(memory), events=list_of(event))
