"""Checks the memories that a model extracted against what the user really said."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hermesish.consolidation.one_off_requests import is_one_off_request
from hermesish.context.compression.standing_instructions import is_instruction
from hermesish.errors import UsageError
from hermesish.llm.json_answers import get_text
from hermesish.llm.types import Json
from hermesish.memory.long_term import LongTermMemory
from hermesish.memory.state import MemoryEntry
from hermesish.nlp.near_duplicates import is_variant, parse_statement
from hermesish.nlp.own_words import own_words
from hermesish.nlp.rarity import content_words, matched_rarity, total_rarity
from hermesish.nlp.relative_dates import resolved_dates, with_resolved_dates
from hermesish.nlp.salience import is_general_question
from hermesish.nlp.same_text import text_key
from hermesish.nlp.tokenizer import normalize_line, tokenize
from hermesish.schema.events import Message, parse_timestamp
from hermesish.schema.journal import StoredMemory
from hermesish.schema.results import EMOTIONS, SCENES
from hermesish.text import is_japanese, mask_secrets, split_sentences

_MIN_QUOTE_BYTES = 6
_MIN_SUPPORTED_SHARE = 0.4
# A model adds these when it restates something, so they need no support in the conversation.
_REPORTING_TERMS = frozenset(tokenize("user assistant prefers likes wants has ユーザー"))
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SPEAKER_PREFIX = re.compile(r"^(?:\[[^]]*\] *)?(?:the )?user: *", re.I)


@dataclass(frozen=True)
class Batch:
    """What one extraction call is given."""

    session: str
    messages: Sequence[Message]
    kinds: Mapping[str, str]
    """The description of each kind of memory to look for, by its name."""
    related_memories: Sequence[MemoryEntry]


def supported_memories(
    batch: Batch, items: list[Json], long_term: LongTermMemory
) -> Iterator[tuple[StoredMemory, str | None]]:
    """Each item that passes the checks, with the id of the stored memory that it repeats."""
    related = {memory.id: memory for memory in batch.related_memories}
    summaries = f"/summaries/{batch.session}"
    old_summary = next((old for old in related.values() if old.stored.namespace == summaries), None)
    for item in items:
        kind = str(item.get("kind") or "facts").strip("/ ").lower()
        quote = _SPEAKER_PREFIX.sub("", _string(item, "quote"))
        source = _find_quoted_message(batch, quote)
        if source is None or kind not in batch.kinds:
            continue
        if kind in ("facts", "preferences") and _is_only_a_request(source, quote, item, kind):
            continue
        if (kind == "preferences" or is_instruction(quote)) and _is_pasted(quote, source):
            continue
        text = item["text"] if _is_faithful(item["text"], quote, source, batch) else quote
        is_summary = kind == "summary"
        repeated = None if is_summary else related.get(_string(item, "repeats"))
        superseded = old_summary if is_summary else related.get(_string(item, "supersedes"))
        if not _is_supported(text, batch, source, superseded, is_summary=is_summary):
            continue
        project = re.sub(r"[\s/]+", "-", _string(item, "project"))[:60]
        namespace = f"/projects/{project}" if project and kind == "facts" else f"/{kind}"
        names = _strings(item, "entities")
        names = [name for name in names if normalize_line(name).strip(":") != "user"]
        scenes = [scene for scene in map(str.lower, _strings(item, "scenes")) if scene in SCENES]
        try:
            draft = long_term.draft(
                with_resolved_dates(text, source.created_at),
                namespace=summaries if is_summary else namespace,
                emotions=_emotions(item.get("emotions")),
                importance=_fraction(item.get("importance")),
                urgency=_fraction(item.get("urgency")),
                scenes=scenes[:3],
                entities=names[:8] or None,
                by="extractor",
                session=batch.session,
            )
        except UsageError:
            continue
        draft = replace(draft, time=source.time, source=source.id, quote=quote)
        if superseded and (is_summary or superseded.created_at <= source.created_at):
            yield replace(draft, supersedes=(superseded.id,)), None
        else:
            yield draft, repeated.id if repeated and _same_words(repeated.stored, draft) else None


def _is_faithful(text: str, quote: str, source: Message, batch: Batch) -> bool:
    """Not if the model translated the quote, copied the memory it corrects, or got a date wrong."""
    if is_japanese(quote) and text.isascii():
        return False
    for old in (memory.stored for memory in batch.related_memories):
        is_copy = text_key(old.text) == text_key(text)
        if is_copy and is_variant(parse_statement(old.quote or old.text), parse_statement(quote)):
            return False
    dates = " ".join(resolved_dates(quote, source.created_at).values())
    return not dates or all(day in dates + source.text for day in _ISO_DATE.findall(text))


def _same_words(old: StoredMemory, new: StoredMemory) -> bool:
    """A model also calls a correction a repeat, so the user must have said the same words."""
    is_dated = resolved_dates(new.quote, parse_timestamp(new.time))
    return not is_dated and text_key(new.quote) in (text_key(old.quote), text_key(old.text))


def _find_quoted_message(batch: Batch, quote: str) -> Message | None:
    """Only the user's messages count: what the assistant said is no evidence."""
    quote = _normalize_quote(quote)
    said = (message for message in batch.messages if message.role == "user")
    found = (message for message in said if quote in normalize_line(mask_secrets(message.text)))
    return next(found, None) if len(quote.encode()) >= _MIN_QUOTE_BYTES else None


def _is_pasted(quote: str, source: Message) -> bool:
    """A pasted booking may hold a fact about the user, but only their own words hold a wish."""
    own = mask_secrets(own_words(source.text, piped=source.piped))
    return _normalize_quote(quote) not in normalize_line(own)


def _normalize_quote(quote: str) -> str:
    return normalize_line(quote).strip("\"'“”「」.。 …?")


def _is_only_a_request(source: Message, quote: str, item: Json, kind: str) -> bool:
    """Whether the item records a one-off request, or a question that says nothing of the user."""
    normalized, sentences = _normalize_quote(quote), split_sentences(source.text[:4000])
    if normalized in map(_normalize_quote, filter(is_general_question, sentences)):
        return True
    sentence = next((text for text in sentences if normalized in normalize_line(text)), quote)
    return is_one_off_request(item["text"], sentence, as_preference=kind == "preferences")


def _is_supported(
    text: str, batch: Batch, source: Message, superseded: MemoryEntry | None, *, is_summary: bool
) -> bool:
    """A real quote may come with an invented fact, so the text's own words are checked too."""
    replies = (message.text for message in batch.messages if message.role == "assistant")
    if (normalized := _normalize_quote(text)) in map(_normalize_quote, replies):
        return normalized in normalize_line(source.text)
    index = batch.messages.index(source)
    nearby = batch.messages if is_summary else batch.messages[max(0, index - 2) : index + 1]
    evidence = [*(message.text for message in nearby), superseded.stored.text if superseded else ""]
    undated = re.sub(r"\d{4}-\d\d(-\d\d)?|\d+[年月日]", " ", text)
    words = [word for word in content_words(undated) if not word.share_in(_REPORTING_TERMS)]
    supported = matched_rarity(words, set(tokenize(" ".join(evidence))))
    return supported >= _MIN_SUPPORTED_SHARE * total_rarity(words)


def _string(item: Json, key: str) -> str:
    return mask_secrets(get_text(item, key)).strip()


def _strings(item: Json, key: str) -> list[str]:
    values = item[key] if isinstance(item.get(key), list) else [item.get(key)]
    return [value[:80] for value in values if isinstance(value, str)]


def _fraction(value: object) -> float | None:
    """Some models answer on a scale of 10."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 <= number <= 1 else number / 10 if 1 < number <= 10 else None


def _emotions(value: object) -> dict[str, float]:
    if isinstance(value, list):
        value = {str(row.get("name")): row.get("level") for row in value if isinstance(row, dict)}
    pairs = value.items() if isinstance(value, dict) else ()
    levels = {name.lower(): _fraction(level) for name, level in pairs}
    return {name: level for name, level in levels.items() if name in EMOTIONS and level}
