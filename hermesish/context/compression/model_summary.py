"""Has a model summarise messages, in chunks that fit its window, and validates the result."""

import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from hermesish.context.compression import extractive
from hermesish.context.request import excerpt, full_text
from hermesish.errors import HermesishError
from hermesish.llm import tokens
from hermesish.llm.calls import complete_with_retries, usage_with_cost
from hermesish.llm.errors import ContextTooLong
from hermesish.llm.types import Delta, Model, ModelInfo, Reply, Reporter, Request
from hermesish.nlp import salience
from hermesish.nlp.tokenizer import content_terms
from hermesish.prompts import prompt
from hermesish.schema.events import Message, ModelCall
from hermesish.text import is_japanese, lazy_pattern, mask_secrets

_MAX_CALLS = 200
MAX_SUMMARY_TOKENS = 3000

_MAX_TOOL_OUTPUT_CHARACTERS = 4000
_BYTES_PER_TOKEN = 5
_THINKING_TOKENS, _NOTES_TOKENS = 4000, 300
_NOTES = lazy_pattern(r"^\W*Worth remembering\W*$\n?((?:(?!^#).*\n?)*)", re.I | re.M)
_HEADING = lazy_pattern(r"^(#+ |\*\*.+\*\*:?$).*", re.M)
_REFUSAL = lazy_pattern(
    r"\W*(?:(?:I'm |I am )?sorry|I (?:can't|cannot|can not|won't|apologi[sz]e|am unable|'m unable)"
    r"|as an AI|申し訳|すみません|!doctype|html\b|error\b)",
    re.I,
)


class BadSummary(HermesishError):
    pass


class Summariser(Struct):
    model: Model
    info: ModelInfo
    record: Callable[[ModelCall], object]
    focus: str = ""
    with_notes: bool = False

    async def summarise(
        self, previous: str, messages: Sequence[Message], budget: int
    ) -> tuple[str, list[str]]:
        """The updated summary, and the entries that the model wants in the daily note."""
        budget = min(budget, self.info.window // 8, MAX_SUMMARY_TOKENS)
        pending = deque(_transcript(messages))
        source = "\n".join([previous, *pending])
        summary = previous
        if tokens.count(previous) > budget * 1.5:
            pending.appendleft(previous)
            summary = ""
        notes: list[str] = []
        # A guess at the model's tokens per o200k token. It goes up if a request is refused.
        ratio = 1.6 if is_japanese(source) else 1.2
        for _ in range(_MAX_CALLS):
            overhead = tokens.count_request(self._request(summary, "", source, budget, ratio))
            space = int(self.info.window / ratio) - overhead - budget * 2
            if space < 100:
                raise BadSummary("its window is too small")
            chunk = _next_chunk(pending, space)
            request = self._request(summary, "\n".join(chunk), source, budget, ratio)
            limiter = _length_limiter(3 * budget + _NOTES_TOKENS)
            try:
                reply = await complete_with_retries(self.model, request, limiter)
            except ContextTooLong as error:
                reported = (error.counted or 0) / tokens.count_request(request)
                for_real_window = ratio * self.info.window / (error.window or 1e9)
                ratio = max(ratio * 1.5, reported, for_real_window)
                pending.extendleft(reversed(chunk))
                continue
            usage = usage_with_cost(self.info, request, reply)
            self.record(ModelCall(purpose="summary", model=self.info.name, usage=usage))
            summary, new_notes = _split_notes(mask_secrets(reply.text))
            _validate(reply, summary, source)
            notes += new_notes
            if tokens.count(summary) > budget * 1.2:
                summary = extractive.digest(summary, [], budget)
            if not pending:
                return _with_identifiers(summary, messages, budget), notes
        raise BadSummary(f"it would take more than {_MAX_CALLS} calls")

    def _request(self, summary: str, turns: str, source: str, budget: int, ratio: float) -> Request:
        words = max(30, budget // 2)
        extra = [prompt("summarise-focus", focus=mask_secrets(self.focus))] if self.focus else []
        extra += [prompt("summarise-notes")] if self.with_notes else []
        language = "Japanese" if is_japanese(source) else "the language of the turns"
        system = prompt("summarise", language=language, words=words, extra="\n".join(extra))
        user = prompt("summarise-input", previous=summary, turns=turns, words=words)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        available = self.info.window - int(tokens.count_request(Request(messages)) * ratio)
        max_tokens = min(available, budget * 2 + _THINKING_TOKENS, self.info.max_output or 4096)
        return Request(messages, max_tokens=max_tokens, is_background=True)


def _length_limiter(max_tokens: int) -> Reporter:
    """`max_tokens` allows for thinking. This stops a model from spending it on a long answer."""
    written = 0

    def watch(update: object) -> None:
        nonlocal written
        written += len(update.text.encode()) if isinstance(update, Delta) else 0
        if written > _BYTES_PER_TOKEN * max_tokens:
            raise BadSummary("it was far longer than was asked")

    return watch


def _transcript(messages: Sequence[Message]) -> Iterator[str]:
    day = None
    for message in messages:
        date_line = "" if day == (day := message.created_at.date()) else f"[{day:%a %Y-%m-%d}]\n"
        text = mask_secrets(full_text(message))
        if message.role == "tool":
            text = excerpt(message.id, text, _MAX_TOOL_OUTPUT_CHARACTERS)
        for call in message.tool_calls:
            text += f"\n(calls {call.name} {mask_secrets(call.arguments)[:500]})"
        yield f"{date_line}{message.role}: {text}"


def _next_chunk(pending: deque[str], space: int) -> list[str]:
    """As many whole turns as fit, or else the start of the first."""
    chunk: list[str] = []
    while pending and (size := tokens.count(pending[0]) + 1) <= space:
        chunk.append(pending.popleft())
        space -= size
    if not chunk and pending:
        chunk = [tokens.head(pending[0], space - 1)]
        pending[0] = pending[0][len(chunk[0]) :]
    return chunk


def _split_notes(text: str) -> tuple[str, list[str]]:
    match = _NOTES.search(text)
    notes = re.findall(r"^\s*[-*・•]\s*(\S.{7,})", match[1], re.M) if match else []
    return _NOTES.sub("", text).strip(), notes


def _validate(reply: Reply, summary: str, source: str) -> None:
    body = _HEADING.sub("", summary).strip()
    words = content_terms(body)
    data = body.encode()
    if reply.hit_length:
        raise BadSummary("it was cut off")
    if not words:
        raise BadSummary("it was empty")
    if tokens.count(summary) >= tokens.count(source):
        raise BadSummary("it was longer than the turns")
    if _REFUSAL.match(summary.replace("’", "'")):
        raise BadSummary("it was a refusal or an error")
    if len(data) > 60 and len(zlib.compress(data)) < 0.08 * len(data) + 12:
        raise BadSummary("it repeated itself")
    shared = len(words & content_terms(source))
    if body == summary and shared < max(2, len(words) // 10):
        raise BadSummary("it was not about the conversation")
    if is_japanese(source) and body.isascii():
        raise BadSummary("it was not in the conversation's language")


def _with_identifiers(summary: str, messages: Sequence[Message], budget: int) -> str:
    """Add the exact identifiers that the user gave and the model left out, as room allows."""
    typed = mask_secrets("\n".join(message.text for message in messages if message.role == "user"))
    space = min(budget - tokens.count(summary), budget // 5) - 8
    missing = []
    for identifier in dict.fromkeys(reversed(salience.IDENTIFIER.findall(typed))):
        if identifier not in summary and (space := space - tokens.count(identifier) - 1) >= 0:
            missing.append(identifier)
    return f"{summary}\n\n## Also mentioned\n{', '.join(reversed(missing))}" if missing else summary
