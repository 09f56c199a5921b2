"""Assembles a reply from OpenAI-style chunks, whichever API sent them."""

from collections.abc import Callable
from typing import Any

from hermesish.llm.errors import ModelError, cut_off
from hermesish.llm.providers.stored_reasoning import ReasoningCollector
from hermesish.llm.providers.think_tags import ThinkTags
from hermesish.llm.types import Delta, Json, Reply, Reporter
from hermesish.schema.events import ToolCall, Usage, new_id
from hermesish.text import replace_surrogates

MAX_REPLY_CHARACTERS = 1_000_000

_REFUSALS = ("content_filter", "refusal")
_LENGTH_LIMITS = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
# litellm raises for "abort", but turns the others into "stop" before we can see them.
_FAILURES = ("error", "network_error", "abort", "insufficient_system_resource")
_SIGNED_REASONING = ("thinking_blocks", "reasoning_items", "reasoning_details")


class ReplyBuilder:
    def __init__(self, model: str, report: Reporter, think_tags: ThinkTags, keep_reasoning: bool):
        """Unless `keep_reasoning`, `reasoning_content` is sent back only with tool calls."""
        self.finished = False
        self.on_progress: Callable[[], None] = lambda: None
        """Called when the reply grows. Keep-alives and white space are no progress."""
        self._size = 0
        self._think_tags = think_tags
        self._model = model
        self._report = report
        self._keep_reasoning = keep_reasoning
        self._reasoning: list[str] = []
        self._calls: dict[object, Json] = {}
        self._collector = ReasoningCollector()
        self._sent_reasoning_content = False
        self._usage: Usage | None = None
        self._finish_reason = ""

    def add(self, chunk: Json) -> None:
        try:
            if usage := chunk.get("usage"):
                self._usage = _usage(usage) or self._usage
            for choice in (chunk.get("choices") or ())[:1]:
                self._add_delta(choice.get("delta") or choice.get("message") or {})
                if reason := choice.get("finish_reason"):
                    self.finished, self._finish_reason = True, reason
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise malformed(self._model) from error

    def reply(self) -> Reply:
        if not self.finished or self._finish_reason in _FAILURES:
            raise cut_off(self._model)
        hit_length = self._finish_reason in _LENGTH_LIMITS
        refused = self._finish_reason in _REFUSALS
        self._emit(self._think_tags.finish(complete=not hit_length))
        # A provider's filter may have cut a call short.
        calls = () if refused else tuple(map(_tool_call, self._calls.values()))
        reasoning = replace_surrogates("".join(self._reasoning))
        data = self._collector.provider_data()
        if self._sent_reasoning_content and not data and (calls or self._keep_reasoning):
            data["reasoning_content"] = reasoning
        text, thought = map(replace_surrogates, self._think_tags.text_and_thought())
        return Reply(text, reasoning + thought, calls, data, self._usage, hit_length, refused)

    def _add_delta(self, delta: Json) -> None:
        self._sent_reasoning_content |= bool(delta.get("reasoning_content"))
        if reasoning := _text(delta.get("reasoning_content") or delta.get("reasoning")):
            self._think_tags.expect_no_thought()
            self._reasoning.append(reasoning)
            self._emit(Delta(reasoning=reasoning))
        text = _text(delta.get("content") or delta.get("refusal"))
        self._emit(self._think_tags.feed(text))
        self._count(reasoning + text)
        if any(map(delta.get, _SIGNED_REASONING)):
            self.on_progress()
        self._collector.add(delta, calls_so_far=len(self._calls))
        for piece in delta.get("tool_calls") or ():
            self._add_call(piece)

    def _add_call(self, piece: Json) -> None:
        key: object = piece.get("index", len(self._calls) - (0 if piece.get("id") else 1))
        if piece.get("id") and key in self._calls and self._calls[key]["id"] != piece["id"]:
            # Some servers give every call the index 0.
            self._calls = {call["id"] if k == key else k: call for k, call in self._calls.items()}
        call = self._calls.setdefault(key, {"id": "", "name": "", "arguments": [], "extras": {}})
        function = piece.get("function") or {}
        call["id"] = _text(piece.get("id")) or call["id"]
        call["name"] = _text(function.get("name")) or call["name"]
        call["arguments"].append(arguments := _text(function.get("arguments")))
        self._count(_text(function.get("name")) + arguments)
        for extra in ("extra_content", "provider_specific_fields"):
            if piece.get(extra):
                call["extras"][extra] = piece[extra]

    def _count(self, text: str) -> None:
        self._size += len(text)
        if self._size > MAX_REPLY_CHARACTERS:
            raise too_long(self._model)
        if text.strip():
            self.on_progress()

    def _emit(self, delta: Delta) -> None:
        if delta.text or delta.reasoning:
            self._report(delta)


def malformed(model: str) -> ModelError:
    return ModelError(
        f"{model} sent something that is not a chat completion. Try again, and check that "
        "api_base points at the right API.",
        retry=True,
    )


def too_long(model: str) -> ModelError:
    return ModelError(
        f"{model} was stopped, because its reply went over the limit of "
        f"{MAX_REPLY_CHARACTERS:,} characters. Try again, or choose another model."
    )


def _tool_call(call: Json) -> ToolCall:
    arguments = replace_surrogates("".join(call["arguments"])) or "{}"
    return ToolCall(call["id"] or f"call_{new_id()}", call["name"], arguments, call["extras"])


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list):
        return "".join(part.get("text") or "" for part in value)
    raise TypeError(value)


def _usage(usage: Json) -> Usage | None:
    if not usage.get("prompt_tokens"):
        return None
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return Usage(
        input_tokens=int(usage["prompt_tokens"]),
        output_tokens=int(usage.get("completion_tokens") or 0),
        cached_tokens=int(cached or usage.get("prompt_cache_hit_tokens") or 0),
        cache_write_tokens=int(usage.get("cache_creation_input_tokens") or 0),
        cost=float(usage["cost"]) if isinstance(usage.get("cost"), int | float) else None,
    )
