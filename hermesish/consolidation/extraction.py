"""One call that draws memories from a stretch of conversation, and the checks on its answer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hermesish.consolidation.one_off_requests import is_one_off_request
from hermesish.errors import UsageError
from hermesish.llm.json_schema import NUMBER, TEXT, list_of, object_of, one_of
from hermesish.llm.types import Json, Request
from hermesish.memory.long_term import LongTermMemory
from hermesish.memory.state import MemoryEntry
from hermesish.nlp.near_duplicates import parse_statement
from hermesish.nlp.rarity import content_words, matched_rarity, total_rarity
from hermesish.nlp.relative_dates import resolve_relative_dates
from hermesish.nlp.salience import is_general_question
from hermesish.nlp.tokenizer import normalize_line, tokenize
from hermesish.prompts import prompt
from hermesish.schema.events import Message
from hermesish.schema.journal import StoredMemory
from hermesish.schema.results import EMOTIONS, SCENES
from hermesish.text import is_japanese, mask_secrets, one_line, split_sentences

MOST_MEMORIES = 12

_REPLY_CHARACTERS = 300
_LEAST_SUPPORT = 0.4
_OF_THE_WRITER = frozenset(tokenize("user assistant prefers likes wants has ユーザー"))
_SPEAKER = re.compile(r"^(?:\[[^]]*\] *)?(?:the )?user: *", re.I)


@dataclass(frozen=True)
class Batch:
    session: str
    messages: Sequence[Message]
    strategies: Mapping[str, str]
    """What to look for, by name."""
    known: Sequence[MemoryEntry]


def as_line(message: Message) -> str:
    text = mask_secrets(message.text)
    if message.role != "user":
        text = one_line(text, _REPLY_CHARACTERS)
    return f"[{message.created_at:%a %Y-%m-%d}] {message.role}: {text}"


def request(batch: Batch, max_tokens: int) -> Request:
    kinds = "\n".join(f"- {name}: {text}" for name, text in batch.strategies.items())
    known = (
        f"{it.id} ({it.created_at:%Y-%m-%d}): {one_line(it.stored.text, 400)}" for it in batch.known
    )
    system = prompt(
        "extract-memories",
        kinds=kinds,
        most=MOST_MEMORIES,
        emotions=", ".join(EMOTIONS),
        scenes=", ".join(SCENES),
    )
    turns = "\n".join(map(as_line, batch.messages))
    material = prompt("extract-memories-input", known="\n".join(known), turns=turns)
    messages = [{"role": "system", "content": system}, {"role": "user", "content": material}]
    return Request(messages, max_tokens=max_tokens, is_background=True, schema=_schema(batch))


def _schema(batch: Batch) -> Json:
    known = one_of(["none", *(it.id for it in batch.known)])  # Gemini refuses an empty choice.
    memory = object_of(
        quote=TEXT,
        text=TEXT,
        kind=one_of(batch.strategies),
        project=TEXT,
        repeats=known,
        supersedes=known,
        emotions=list_of(object_of(name=one_of(EMOTIONS), level=NUMBER)),
        importance=NUMBER,
        urgency=NUMBER,
        scenes=list_of(one_of(SCENES)),
        entities=list_of(TEXT),
    )
    return object_of(memories=list_of(memory))


def checked(
    batch: Batch, items: list[Json], memory: LongTermMemory
) -> Iterator[tuple[StoredMemory, str | None]]:
    """Each memory that the conversation bears out, with the id of the one that it repeats."""
    known = {kept.id: kept for kept in batch.known}
    summaries = f"/summaries/{batch.session}"
    for item in items[: MOST_MEMORIES + 1]:
        kind = str(item.get("kind") or "facts").strip("/ ").lower()
        quote = _SPEAKER.sub("", _string(item, "quote"))
        source = _quoted(batch, quote)
        if source is None or kind not in batch.strategies:
            continue
        if kind in ("facts", "preferences") and _only_asks(source, quote, item["text"], kind):
            continue
        text = quote if is_japanese(quote) and item["text"].isascii() else item["text"]
        repeated, replaced = (known.get(_string(item, it)) for it in ("repeats", "supersedes"))
        if kind == "summary":
            repeated = None
            replaced = next((it for it in batch.known if it.stored.namespace == summaries), None)
        if not _is_borne_out(text, batch, source, replaced, whole=kind == "summary"):
            continue
        project = re.sub(r"[\s/]+", "-", _string(item, "project"))[:60]
        namespace = f"/projects/{project}" if project and kind == "facts" else f"/{kind}"
        names = [it for it in _strings(item, "entities") if normalize_line(it).strip(":") != "user"]
        try:
            draft = memory.draft(
                resolve_relative_dates(text, source.created_at),
                namespace=summaries if kind == "summary" else namespace,
                emotions=_emotions(item.get("emotions")),
                importance=_share(item.get("importance")),
                urgency=_share(item.get("urgency")),
                scenes=[it for it in map(str.lower, _strings(item, "scenes")) if it in SCENES][:3],
                entities=names[:8] or None,
                by="extractor",
                session=batch.session,
            )
        except UsageError:
            continue
        draft = replace(draft, time=source.time, source=source.id, quote=quote)
        if replaced and (kind == "summary" or replaced.created_at <= source.created_at):
            yield replace(draft, supersedes=(replaced.id,)), None
        else:
            agrees = (
                repeated
                and parse_statement(repeated.stored.text).qualifiers
                == parse_statement(draft.text).qualifiers
            )
            yield draft, repeated.id if repeated and agrees else None


def _quoted(batch: Batch, quote: str) -> Message | None:
    """The user's message that holds it. What the assistant said is no evidence."""
    wanted = _bare(quote)
    said = (it for it in batch.messages if it.role == "user" and len(wanted.encode()) >= 6)
    return next((it for it in said if wanted in normalize_line(mask_secrets(it.text))), None)


def _bare(quote: str) -> str:
    return normalize_line(quote).strip("\"'“”「」.。 …?")


def _only_asks(source: Message, quote: str, text: str, kind: str) -> bool:
    """Whether it records a passing request, or a question that says nothing of the user."""
    wanted, said = _bare(quote), split_sentences(source.text[:4000])
    if wanted in map(_bare, filter(is_general_question, said)):
        return True
    sentence = next((sentence for sentence in said if wanted in normalize_line(sentence)), quote)
    return is_one_off_request(text, sentence, as_preference=kind == "preferences")


def _is_borne_out(
    text: str, batch: Batch, source: Message, replaced: MemoryEntry | None, *, whole: bool
) -> bool:
    """A true quote must not carry an invented fact."""
    at = batch.messages.index(source)
    near = batch.messages if whole else batch.messages[max(0, at - 2) : at + 1]
    if any(it.role == "assistant" and _bare(it.text) == _bare(text) for it in batch.messages):
        return _bare(text) in normalize_line(source.text)
    said = " ".join([*(it.text for it in near), replaced.stored.text if replaced else ""])
    undated = re.sub(r"\d{4}-\d\d(-\d\d)?|\d+[年月日]", " ", text)
    claims = [word for word in content_words(undated) if not word.share_in(_OF_THE_WRITER)]
    return matched_rarity(claims, set(tokenize(said))) >= _LEAST_SUPPORT * total_rarity(claims)


def _string(item: Json, key: str) -> str:
    value = item.get(key)
    return mask_secrets(value).strip() if isinstance(value, str) else ""


def _strings(item: Json, key: str) -> list[str]:
    value = item.get(key)
    return [
        it[:80] for it in (value if isinstance(value, list) else [value]) if isinstance(it, str)
    ]


def _share(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 <= number <= 1 else number / 10 if 1 < number <= 10 else None


def _emotions(value: object) -> dict[str, float]:
    if isinstance(value, list):
        value = {str(it.get("name")): it.get("level") for it in value if isinstance(it, dict)}
    given = (
        {name.lower(): _share(it) for name, it in value.items()} if isinstance(value, dict) else {}
    )
    return {name: level for name, level in given.items() if name in EMOTIONS and level}
