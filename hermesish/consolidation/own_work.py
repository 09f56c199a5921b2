"""Turns the assistant's decisions and fixes into memories that are marked as its own.

Its replies may repeat a page or a file, so such a memory only ever reports what it did.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.consolidation.budgeted_model import BudgetedModel, UnusableAnswer
from hermesish.consolidation.extraction_checks import Rejected
from hermesish.context.compression.standing_instructions import is_instruction
from hermesish.context.pasted_text import split_pasted
from hermesish.llm import tokens
from hermesish.llm.errors import ContextTooLong
from hermesish.llm.json_answers import get_text
from hermesish.llm.json_schema import TEXT, list_of, object_of, one_of
from hermesish.llm.types import Json
from hermesish.memory.long_term import LongTermMemory
from hermesish.nlp.project_references import project_name
from hermesish.nlp.rarity import content_words, matched_rarity, total_rarity
from hermesish.nlp.tokenizer import normalize_line, tokenize
from hermesish.prompts import prompt
from hermesish.schema.events import Event, Message
from hermesish.schema.journal import BY_ASSISTANT, DroppedMemory, StoredMemory
from hermesish.store.work.records import TurnRecord, read_work
from hermesish.text import lazy_pattern, mask_secrets, one_line, sanitize, split_sentences

_KINDS = ("decision", "fix")
_MAX_NOTES, _MAX_TURNS = 4, 6
_MAX_REPLY_CHARACTERS, _MAX_NOTE_CHARACTERS = 1500, 400
_MIN_QUOTE_BYTES = 12
_MIN_SUPPORTED_SHARE = 0.7
_COPIED_TERMS = 7

_GIVES_A_REASON = lazy_pattern(
    r"\b(?:because|since|so that|instead of|rather than|chose|decided|went with|opted|caused?"
    r"|the (?:problem|issue|bug|fix) (?:was|is))\b|原因|理由|ため|ので|代わりに|選び|にしました",
    re.I,
)
_DIRECTIVE = lazy_pattern(
    r"\b(?:always|never|must|should|whenever|every time|from now on|in (?:the )?future|remember to"
    r"|going forward|ignore|do not|don't|user (?:wants|prefers|asks|allows|approved))\b"
    r"|必ず|常に|今後|毎回|絶対|ください|べき|すること",
    re.I,
)
_CITES_A_SOURCE = lazy_pattern(
    r"\b(?:according to|says|said to|instruct\w+|tells? (?:me|us|you)|told me)\b"
    r"|によると|と書かれ|指示",
    re.I,
)
_ADDRESS_OR_CODE = lazy_pattern(r"https?://[!-~]*\w|[\w.+-]{1,64}@[\w-]+\.[\w.-]*\w|`([^`]+)`")


class OwnMemories(Struct):
    drafts: list[StoredMemory] = field(default_factory=list)
    dropped: list[DroppedMemory] = field(default_factory=list)


def explained_work(events: Sequence[Event]) -> dict[str, TurnRecord]:
    """The turns whose reply gives a reason, by its id. Of the others, the record says enough."""
    explained = (
        record for record in read_work(events)[0] if _GIVES_A_REASON.search(_reply(record))
    )
    return {record.messages[-1].id: record for record in explained}


async def extract_own_work(
    model: BudgetedModel, session: str, records: Sequence[TurnRecord]
) -> OwnMemories:
    """An answer that cannot be used costs only these memories: the records and replies remain."""
    found = OwnMemories()
    for start in range(0, len(records), _MAX_TURNS):
        turns = records[start : start + _MAX_TURNS]
        with suppress(UnusableAnswer, ContextTooLong):
            for item in await _ask(model, turns):
                _add(found, item, turns, session, model.workspace.long_term)
    return found


async def _ask(model: BudgetedModel, turns: Sequence[TurnRecord]) -> list[Json]:
    share = model.info.window // 4 // len(turns)
    shown = (
        f"<turn>\n{tokens.head(str(turn.without_reply()), share)}\n"
        f"Reply: {tokens.head(' '.join(_reply(turn).split()), share)}\n</turn>"
        for turn in turns
    )
    # Left free, a small model makes its quote up.
    sentences = [text for turn in turns for text in split_sentences(_reply(turn))]
    quote = one_of(dict.fromkeys(sentences)) if model.info.single_slot else TEXT
    notes = await model.ask_for_objects(
        "extraction",
        prompt("extract-work", most=_MAX_NOTES),
        "\n".join(shown),
        schema=object_of(notes=list_of(object_of(quote=quote, kind=one_of(_KINDS), text=TEXT))),
        max_tokens=min(1000, model.info.window // 4),
        key="text",
    )
    return notes[:_MAX_NOTES]


def _add(
    found: OwnMemories,
    item: Json,
    turns: Sequence[TurnRecord],
    session: str,
    long_term: LongTermMemory,
) -> None:
    text, quote = (
        one_line(sanitize(mask_secrets(get_text(item, key))), _MAX_NOTE_CHARACTERS)
        for key in ("text", "quote")
    )
    wanted = normalize_line(quote).rstrip("…")
    turn = next((turn for turn in turns if wanted in normalize_line(_reply(turn))), None)
    if not text or not turn or len(wanted.encode()) < _MIN_QUOTE_BYTES:
        return  # With no source, `forget` could not find a record of it.
    reply = turn.messages[-1]
    try:
        _check(text, quote, turn)
    except Rejected as error:
        found.dropped.append(DroppedMemory(text, str(error), session, reply.id))
        return
    name = re.sub(r"[\s/]+", "-", project_name(turn.project or ""))[:60]
    draft = long_term.draft(text, namespace=f"/assistant/{name}", by=BY_ASSISTANT, session=session)
    found.drafts.append(
        replace(draft, time=reply.time, source=reply.id, quote=quote, project=turn.project)
    )


def _check(text: str, quote: str, turn: TurnRecord) -> None:
    if _DIRECTIVE.search(text) or is_instruction(text):
        raise Rejected("it is an instruction, and only you give those")
    errors = [incident.text for incident in turn.incidents]
    calls = (call.arguments for message in turn.messages for call in message.tool_calls)
    own = "\n".join([split_pasted(turn.request)[0], *calls, *map(str, turn.steps)])
    outside = "\n".join(_outside_text(turn.messages))
    # An error is quoted in order to say what was fixed.
    copied = (_runs(text) | _runs(quote)) & _runs(outside) - _runs("\n".join([own, *errors]))
    named = (match[1] or match[0] for match in _ADDRESS_OR_CODE.finditer(text))
    is_borrowed = any(name not in own and not re.fullmatch(r"[\w.-]+", name) for name in named)
    if copied or is_borrowed or _CITES_A_SOURCE.search(f"{quote}\n{text}"):
        raise Rejected("it comes from a page, a file or pasted text")
    words, terms = content_words(text), set(tokenize(f"{turn}\n{_reply(turn)}\nfixed chose"))
    if matched_rarity(words, terms) < _MIN_SUPPORTED_SHARE * total_rarity(words):
        raise Rejected("it says more than the assistant did")


def _outside_text(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        yield from (attachment.text for attachment in message.attachments)
        if message.role != "assistant":
            yield message.text if message.role == "tool" else split_pasted(message)[1]


def _runs(text: str) -> set[tuple[str, ...]]:
    """Each stretch of terms that is too long to be shared by chance."""
    terms = tokenize(text)
    return set(zip(*(terms[start:] for start in range(_COPIED_TERMS)), strict=False))


def _reply(record: TurnRecord) -> str:
    return mask_secrets(record.reply[: 2 * _MAX_REPLY_CHARACTERS])[:_MAX_REPLY_CHARACTERS]
