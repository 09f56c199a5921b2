"""Assembles a reply from OpenAI-style chunks, for both transports."""

from typing import Any

from hermesish.events import ToolCall, Usage, new_id
from hermesish.llm.errors import ModelError, cut_off
from hermesish.llm.types import Delta, Json, Reply, Report
from hermesish.text import well_formed

_OPEN, _CLOSE = "<think>", "</think>"


class ReplyBuilder:
    def __init__(self, model: str, report: Report) -> None:
        self.finished = False
        self._model = model
        self._report = report
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._think = _ThinkTags()
        self._calls: dict[object, Json] = {}
        self._blocks: list[Json] = []
        self._provider_data: Json = {}
        self._returns_reasoning = False
        self._usage: Usage | None = None
        self._hit_length = False

    def add(self, chunk: Json) -> None:
        try:
            if usage := chunk.get("usage"):
                self._usage = _usage(usage) or self._usage
            for choice in (chunk.get("choices") or ())[:1]:
                self._add_delta(choice.get("delta") or choice.get("message") or {})
                if reason := choice.get("finish_reason"):
                    self.finished, self._hit_length = True, reason == "length"
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise malformed(self._model) from error

    def reply(self) -> Reply:
        if not self.finished:
            raise cut_off(self._model)
        self._emit(self._think.finish())
        calls = tuple(
            ToolCall(
                call["id"] or f"call_{new_id()}",
                call["name"],
                well_formed(call["arguments"]) or "{}",
                call["provider_data"],
            )
            for call in self._calls.values()
        )
        reasoning = well_formed("".join(self._reasoning))
        data = dict(self._provider_data)
        if signed := [block for block in self._blocks if _is_closed(block)]:
            data["thinking_blocks"] = signed
        elif calls and self._returns_reasoning:
            data["reasoning_content"] = reasoning
        text = well_formed("".join(self._text))
        return Reply(text, reasoning, calls, data, self._usage, self._hit_length)

    def _add_delta(self, delta: Json) -> None:
        self._returns_reasoning |= bool(delta.get("reasoning_content"))
        self._emit(Delta(reasoning=_text(delta.get("reasoning_content") or delta.get("reasoning"))))
        self._emit(self._think.feed(_text(delta.get("content") or delta.get("refusal"))))
        for block in delta.get("thinking_blocks") or ():
            self._add_thinking(block)
        if signatures := (delta.get("provider_specific_fields") or {}).get("thought_signatures"):
            self._provider_data["provider_specific_fields"] = {"thought_signatures": signatures}
        for piece in delta.get("tool_calls") or ():
            self._add_call(piece)

    def _add_thinking(self, piece: Json) -> None:
        """Text comes in pieces, and a signature closes the block."""
        if piece.get("type") != "thinking":
            self._blocks.append(piece)
            return
        if not self._blocks or _is_closed(self._blocks[-1]):
            self._blocks.append({"type": "thinking", "thinking": ""})
        block, text = self._blocks[-1], piece.get("thinking") or ""
        if signature := piece.get("signature"):
            block["signature"] = signature
            if text == block["thinking"]:  # The closing piece may repeat the whole text.
                return
        block["thinking"] += text

    def _add_call(self, piece: Json) -> None:
        key: object = piece.get("index", len(self._calls) - (0 if piece.get("id") else 1))
        if piece.get("id") and key in self._calls and self._calls[key]["id"] != piece["id"]:
            # Some servers give every call the index 0.
            self._calls = {call["id"] if k == key else k: call for k, call in self._calls.items()}
        call = self._calls.setdefault(
            key, {"id": "", "name": "", "arguments": "", "provider_data": {}}
        )
        function = piece.get("function") or {}
        call["id"] = _text(piece.get("id")) or call["id"]
        call["name"] = _text(function.get("name")) or call["name"]
        call["arguments"] += _text(function.get("arguments"))
        for extra in ("extra_content", "provider_specific_fields"):
            if piece.get(extra):
                call["provider_data"][extra] = piece[extra]

    def _emit(self, delta: Delta) -> None:
        if delta.text or delta.reasoning:
            self._text.append(delta.text)
            self._reasoning.append(delta.reasoning)
            self._report(delta)


class _ThinkTags:
    """Parts a leading <think> block from the reply, for servers that leave it in the text."""

    def __init__(self) -> None:
        self._held = ""
        self._state = "opening"

    def feed(self, text: str) -> Delta:
        self._held += text
        thought = ""
        if self._state == "opening":
            start = self._held.lstrip()
            if start.startswith(_OPEN):
                self._held, self._state = start.removeprefix(_OPEN), "thinking"
            elif not _OPEN.startswith(start):
                self._state = "replying"
        if self._state == "thinking":
            thought, closed, self._held = self._held.partition(_CLOSE)
            if closed:
                self._state = "closed"
            else:
                thought, self._held = thought[: -len(_CLOSE)], thought[-len(_CLOSE) :]
        if self._state == "closed" and self._held.strip():
            self._held, self._state = self._held.lstrip(), "replying"
        if self._state != "replying":
            return Delta(reasoning=thought)
        text, self._held = self._held, ""
        return Delta(text, thought)

    def finish(self) -> Delta:
        return Delta(reasoning=self._held) if self._state == "thinking" else Delta(self._held)


def malformed(model: str) -> ModelError:
    return ModelError(
        f"{model} sent something that is not a chat completion. Try again, and check that "
        "api_base points at an OpenAI-compatible API.",
        retry=True,
    )


def _is_closed(block: Json) -> bool:
    return block.get("type") != "thinking" or "signature" in block


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list):
        return "".join(part.get("text") or "" for part in value)
    raise TypeError(value)


def _usage(usage: Json) -> Usage | None:
    if not usage.get("prompt_tokens"):
        return None
    details = usage.get("prompt_tokens_details") or {}
    return Usage(
        input_tokens=int(usage["prompt_tokens"]),
        output_tokens=int(usage.get("completion_tokens") or 0),
        cached_tokens=int(
            details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
        ),
        cache_write_tokens=int(usage.get("cache_creation_input_tokens") or 0),
        cost=float(usage["cost"]) if isinstance(usage.get("cost"), int | float) else None,
    )
