"""Ollama's native chat API. Its /v1 cannot be told a window, and silently cuts a longer prompt."""

import json
import os
from collections.abc import Iterator
from itertools import count

from hermesish.llm.providers.apis import base
from hermesish.llm.providers.apis.base import Api, EventReader, chunk, without_empty
from hermesish.llm.providers.capabilities import Capabilities
from hermesish.llm.types import Json, Request


def ollama_address() -> str:
    host = os.environ.get("OLLAMA_API_BASE") or os.environ.get("OLLAMA_HOST") or "127.0.0.1"
    if "://" not in host:
        host = f"http://{host}" if ":" in host else f"http://{host}:11434"
    return host.replace("//0.0.0.0", "//127.0.0.1").rstrip("/")


class OllamaChat(Api):
    def url(self, address: str) -> str:
        return base.with_route(address, "/api/chat")

    def body(self, request: Request, capabilities: Capabilities) -> Json:
        effort, format = capabilities.effort_for(request), capabilities.response_format(request)
        # Only gpt-oss takes a level.
        think = effort if self.id.startswith("gpt-oss") else effort and effort != "none"
        return without_empty(
            model=self.id,
            messages=list(map(_message, request.messages)),
            tools=request.tools,
            options=without_empty(num_predict=request.max_tokens, num_ctx=self.info.window),
            format=format and (request.schema if "json_schema" in format else "json"),
            think=think,
            stream=True,
        )

    def event_reader(self) -> EventReader:
        call_numbers = count()
        return lambda event: _read(event, call_numbers)


def _message(message: Json) -> Json:
    text, pictures = base.text_and_pictures(message)
    return {"role": message["role"], "content": text} | without_empty(
        images=[data for _, data in pictures],
        thinking=message.get("reasoning_content"),
        tool_calls=list(map(_call, message.get("tool_calls", ()))),
        tool_call_id=message.get("tool_call_id"),
    )


def _call(call: Json) -> Json:
    arguments = json.loads(call["function"]["arguments"])
    return {"id": call["id"], "function": call["function"] | {"arguments": arguments}}


def _read(event: Json, call_numbers: Iterator[int]) -> Iterator[Json]:
    message = event.get("message", {})
    yield chunk(content=message.get("content"), reasoning_content=message.get("thinking"))
    for call in message.get("tool_calls") or ():
        name, given = call["function"]["name"], call["function"].get("arguments") or {}
        arguments = json.dumps(given, ensure_ascii=False)
        yield base.call_chunk(next(call_numbers), call.get("id", ""), name, arguments)
    if event.get("done"):
        yield base.usage_chunk(event.get("prompt_eval_count", 0), event.get("eval_count", 0))
        yield chunk(event.get("done_reason") or "stop")
