"""OpenAI's Responses API."""

from collections.abc import Iterator

from hermesish.llm.providers.apis import base
from hermesish.llm.providers.apis.base import Api, EventReader, chunk, without_empty
from hermesish.llm.providers.capabilities import Capabilities
from hermesish.llm.types import Json, Request


class Responses(Api):
    def url(self, address: str) -> str:
        return base.with_route(address, "/responses")

    def body(self, request: Request, capabilities: Capabilities) -> Json:
        effort, format = capabilities.effort_for(request), capabilities.response_format(request)
        return without_empty(
            model=self.id,
            input=[item for message in request.messages for item in _items(message)],
            # In strict mode, the model would have to fill in every optional argument.
            tools=[
                one["function"] | {"type": "function", "strict": False} for one in request.tools
            ],
            max_output_tokens=request.max_tokens,
            reasoning=effort and {"effort": effort},
            text=format and {"format": {"type": format["type"]} | format.get("json_schema", {})},
            include=["reasoning.encrypted_content"],
            store=False,
            stream=True,
        )

    def event_reader(self) -> EventReader:
        return _Reader().read


def _items(message: Json) -> Iterator[Json]:
    text, pictures = base.text_and_pictures(message)
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": text}
    elif message["role"] == "assistant":
        yield from _reply_items(message, text)
    else:
        urls = (f"data:{kind};base64,{data}" for kind, data in pictures)
        images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
        content = [*images, {"type": "input_text", "text": text}]
        yield {"type": "message", "role": message["role"], "content": content}


def _reply_items(message: Json, text: str) -> Iterator[Json]:
    """In the order in which the model wrote them, where that is known."""
    fields = message.get("provider_specific_fields", {})
    said = {"role": "assistant", "content": [{"type": "output_text", "text": text}]}
    calls = message.get("tool_calls", ())
    waiting: dict[str, list[Json]] = {
        "reasoning": list(message.get("reasoning_items", ())),
        "message": [said | without_empty(phase=fields.get("phase"))] if text else [],
        "function_call": [call["function"] | {"call_id": call["id"]} for call in calls],
    }
    for kind in [*fields.get("item_order", ()), *(k for k in waiting for _ in waiting[k])]:
        if waiting.get(kind):
            yield waiting[kind].pop(0) | {"type": kind}


class _Reader:
    def __init__(self) -> None:
        self._order: list[str] = []

    def read(self, event: Json) -> Iterator[Json]:
        match event["type"].removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                yield chunk(content=event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                yield chunk(reasoning=event["delta"])
            case "output_item.added" if (item := event["item"])["type"] == "function_call":
                yield base.call_chunk(event["output_index"], item["call_id"], item["name"])
            case "function_call_arguments.delta":
                yield base.call_chunk(event["output_index"], arguments=event["delta"])
            case "output_item.done":
                yield self._finished_item(event["item"])
            case "completed" | "incomplete":
                yield from _ending(event["response"])
            case "failed":
                yield {"error": event["response"].get("error") or "The response failed"}
            case "error":
                yield {"error": event}

    def _finished_item(self, item: Json) -> Json:
        self._order.append(item["type"])
        fields = {"item_order": self._order, "phase": item.get("phase")}
        kept = {key: item.get(key) for key in ("id", "type", "encrypted_content", "summary")}
        thoughts = [kept] if item["type"] == "reasoning" else []
        return chunk(reasoning_items=thoughts, provider_specific_fields=fields)


def _ending(response: Json) -> Iterator[Json]:
    if usage := response.get("usage"):
        cached = (usage.get("input_tokens_details") or {}).get("cached_tokens", 0)
        yield base.usage_chunk(usage["input_tokens"], usage["output_tokens"], cached)
    reason = (response.get("incomplete_details") or {}).get("reason", "stop")
    yield chunk("length" if reason == "max_output_tokens" else reason)
