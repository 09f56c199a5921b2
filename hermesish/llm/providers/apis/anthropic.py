"""Claude's Messages API."""

import json
import re
from collections.abc import Iterator
from itertools import groupby

from hermesish.llm.model_table import table_row
from hermesish.llm.providers.apis import base
from hermesish.llm.providers.apis.base import CACHE_MARK, Api, EventReader, chunk, without_empty
from hermesish.llm.providers.capabilities import Capabilities
from hermesish.llm.types import Json, Request

# The field is required, and every model takes this much.
_DEFAULT_MAX_TOKENS = 4096


class Messages(Api):
    def url(self, address: str) -> str:
        return base.with_route(address, "/v1/messages")

    def headers(self, key: str | None) -> dict[str, str]:
        return {"x-api-key": key or "", "anthropic-version": "2023-06-01"}

    def body(self, request: Request, capabilities: Capabilities) -> Json | None:
        effort = capabilities.effort_for(request)
        is_adaptive = table_row(self.info.name).get("supports_adaptive_thinking")
        if effort and not (is_adaptive and effort in base.COMMON_EFFORTS):
            return None
        if capabilities.response_format(request) or not base.has_plain_tools(request):
            return None
        turns: list[Json] = [
            {"role": role, "content": [block for one in group for block in _blocks(one)]}
            for role, group in groupby(request.messages, _role)
        ]
        system = turns.pop(0)["content"] if turns[0]["role"] == "system" else []
        if not request.is_background:  # Claude caches only up to a mark.
            for block in (*system[-1:], *turns[-1]["content"][-1:]):
                block |= CACHE_MARK
        return without_empty(
            model=self.id,
            system=system,
            messages=turns,
            tools=[_tool(**tool["function"]) for tool in request.tools],
            max_tokens=request.max_tokens or self.info.max_output or _DEFAULT_MAX_TOKENS,
            thinking=effort and {"type": "adaptive", "display": "summarized"},
            output_config=effort and {"effort": effort},
            stream=True,
        )

    def event_reader(self) -> EventReader:
        return _Reader().read


def _role(message: Json) -> str:
    return "user" if message["role"] == "tool" else str(message["role"])


def _tool(name: str, parameters: Json, description: str = "") -> Json:
    return without_empty(type="custom", name=name, description=description, input_schema=parameters)


def _call_id(id: str) -> str:
    """Another provider may have made it."""
    return re.sub(r"[^\w-]", "_", id, flags=re.ASCII)


def _blocks(message: Json) -> Iterator[Json]:
    text, pictures = base.text_and_pictures(message)
    if message["role"] == "tool":
        id = _call_id(message["tool_call_id"])
        yield {"type": "tool_result", "tool_use_id": id, "content": text}
        return
    for kind, data in pictures:
        yield {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
    start = 0
    for thought in message.get("thinking_blocks", ()):
        end = max(start, thought.get("text_offset", 0))
        yield from _text_blocks(text[start:end])
        yield {key: value for key, value in thought.items() if not key.endswith("_offset")}
        start = end
    yield from _text_blocks(text[start:])
    for call in message.get("tool_calls", ()):
        name, given = call["function"]["name"], json.loads(call["function"]["arguments"])
        yield {"type": "tool_use", "id": _call_id(call["id"]), "name": name, "input": given}


def _text_blocks(text: str) -> list[Json]:
    """A block of white space is refused."""
    return [{"type": "text", "text": text}] if text.strip() else []


class _Reader:
    def __init__(self) -> None:
        self._text_length = 0
        self._usage: Json = {}

    def read(self, event: Json) -> Iterator[Json]:
        match event:
            case {"type": "message_start", "message": {"usage": usage}}:
                self._usage = usage
            case {"type": "content_block_start", "content_block": piece, "index": index}:
                yield self._piece(piece, index)
            case {"type": "content_block_delta", "delta": piece, "index": index}:
                yield self._piece(piece, index)
            case {"type": "message_delta", "delta": {"stop_reason": reason}}:
                usage = without_empty(**self._usage) | without_empty(**event.get("usage", {}))
                cached = usage.get("cache_read_input_tokens", 0)
                stored = usage.get("cache_creation_input_tokens", 0)
                read = usage.get("input_tokens", 0) + cached + stored
                yield base.usage_chunk(read, usage.get("output_tokens", 0), cached, stored)
                yield chunk(reason)

    def _piece(self, piece: Json, index: int) -> Json:
        """The start of a block, or an addition to it."""
        position = {"text_offset": self._text_length}
        match piece["type"]:
            case "text" | "text_delta":
                self._text_length += len(piece["text"])
                return chunk(content=piece["text"])
            case "thinking" | "thinking_delta" | "signature_delta":
                thought = piece | position | {"type": "thinking"}
                return chunk(reasoning=piece.get("thinking"), thinking_blocks=[thought])
            case "redacted_thinking":
                return chunk(thinking_blocks=[piece | position])
            case "tool_use":
                return base.call_chunk(index, piece["id"], piece["name"])
            case "input_json_delta":
                return base.call_chunk(index, arguments=piece["partial_json"])
        return chunk()
