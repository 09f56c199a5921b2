"""The prompts and the answer's schema for one extraction call."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from hermesish.llm.json_schema import NUMBER, TEXT, list_of, object_of, one_of
from hermesish.llm.types import Json
from hermesish.memory.state import MemoryEntry
from hermesish.nlp.relative_dates import resolved_dates
from hermesish.nlp.salience import salience_score
from hermesish.nlp.sentence_classifier import bundled_classifiers
from hermesish.prompts import prompt
from hermesish.schema.events import Message
from hermesish.schema.results import EMOTIONS, SCENES, format_occasions
from hermesish.text import mask_secrets, one_line, split_sentences

_MAX_ITEMS = 12
_MAX_QUOTE_CHOICES, _MAX_QUOTE_CHARACTERS = 200, 300
_EVENT_STATUSES = ("happened", "retold", "planned", "denied")
_SHORT_ID_LENGTH = 4
_MIN_LIKELY, _MIN_SALIENCE = 3, 1.3
_LABELS = {
    "emotions": list_of(object_of(name=one_of(EMOTIONS), level=NUMBER)),
    "importance": NUMBER,
    "urgency": NUMBER,
    "scenes": list_of(one_of(SCENES)),
    "entities": list_of(TEXT),
}


class Batch(Struct, frozen=True, dict=True):
    """What one extraction call is given."""

    session: str
    messages: Sequence[Message]
    kinds: Mapping[str, str]
    """The description of each kind of memory to look for, by its name."""
    known: Sequence[MemoryEntry]
    outside_replies: frozenset[str]
    """The ids of the replies that may repeat a page, a file or a paste."""
    project: str | None = None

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


def prompts(batch: Batch, *, is_local: bool, only_likely: bool = False) -> tuple[str, str]:
    """The system prompt and the user message.

    A local model is not asked for labels, which would double an answer that it writes slowly.
    """
    labels = prompt("extract-labels", emotions=", ".join(EMOTIONS), scenes=", ".join(SCENES))
    known: list[str] = []
    events: list[str] = []
    for id, memory in batch.known_by_short_id.items():
        (known if memory.occasions is None else events).append(format_known(memory, id))
    system = prompt(
        "extract-memories",
        most=_MAX_ITEMS,
        kinds="\n".join(f"- {name}: {text}" for name, text in batch.kinds.items()),
        labels="" if is_local else f"\n{labels}",
        known="\n".join(known),
        events="\n".join(events),
    )
    turns = "\n".join(map(format_message, batch.messages))
    user = prompt("extract-memories-input", turns=turns)
    if only_likely and (likely := _likely_sentences(batch)):
        # A model cannot see its grammar, and would begin with the first sentence that it allows.
        listed = "\n".join(f"- {one_line(sentence, _MAX_QUOTE_CHARACTERS)}" for sentence in likely)
        user += "\n\n" + prompt("extract-memories-likely", sentences=listed)
    return system, user


def answer_schema(batch: Batch, *, is_local: bool, only_likely: bool = False) -> Json:
    """Left free, a small model quotes the known memories, so it must pick one of the sentences."""
    sentences = _user_sentences(batch) if is_local else []
    quote = one_of(sentences) if 0 < len(sentences) <= _MAX_QUOTE_CHOICES else TEXT
    fields = {"kind": one_of(batch.kinds), "project": TEXT, "supersedes": TEXT}
    likely = _likely_sentences(batch) if only_likely else []
    lasting_quote = one_of(likely) if likely else quote
    memory = object_of(quote=lasting_quote, text=TEXT, **fields, **({} if is_local else _LABELS))
    memories = list_of(memory) | ({"maxItems": len(likely)} if only_likely else {})
    event = object_of(quote=quote, text=TEXT, status=one_of(_EVENT_STATUSES), date=TEXT)
    events = list_of(event) | ({"maxItems": 1} if only_likely else {})
    return object_of(events=events, memories=memories)


def _likely_sentences(batch: Batch) -> list[str]:
    """The few that may last, by their wording or by a name, a number, a date or a decision."""
    scores = {}
    for sentence in _user_sentences(batch):
        odds, salience = bundled_classifiers().lasting.log_odds(sentence), salience_score(sentence)
        if odds > 0 or salience > _MIN_SALIENCE:
            scores[sentence] = odds + salience
    turns = sum(message.role == "user" for message in batch.messages)
    return heapq.nlargest(max(_MIN_LIKELY, turns // 2), scores, scores.__getitem__)


def _user_sentences(batch: Batch) -> list[str]:
    said = (message.text for message in batch.messages if message.role == "user")
    sentences = (sentence for text in said for sentence in split_sentences(text))
    return list(dict.fromkeys(sentence[:_MAX_QUOTE_CHARACTERS] for sentence in sentences))
