"""What the modules of the APIs share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from hermesish.llm.providers.capabilities import Capabilities
from hermesish.llm.types import Json, ModelInfo, Request

EventReader = Callable[[Json], Iterable[Json]]

# Every model that takes an effort by name takes these. The others differ by model.
COMMON_EFFORTS = ("low", "medium", "high")
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_PLAIN_KEYS = {"type", "description", "enum", "properties", "required", "items"}


class Api(ABC):
    def __init__(self, id: str, info: ModelInfo) -> None:
        self.id = id
        """The provider's name for the model."""
        self.info = info

    @abstractmethod
    def url(self, address: str) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def body(self, request: Request, capabilities: Capabilities) -> Json | None:
        """None for a request whose form differs from model to model, which litellm knows."""

    @abstractmethod
    def event_reader(self) -> EventReader | None:
        """For one reply. None if the events are chunks already."""


def with_route(address: str, route: str) -> str:
    return f"{address.removesuffix(route)}{route}"


def without_empty(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}


def chunk(finish_reason: str | None = None, **delta: Any) -> Json:
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}]}


def call_chunk(index: int, id: str = "", name: str = "", arguments: str = "", **extra: Any) -> Json:
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": id, "function": function} | extra])


def usage_chunk(read: int, written: int, cached: int = 0, cache_written: int = 0) -> Json:
    """`read` includes the cached tokens."""
    usage: Json = {"prompt_tokens": read, "completion_tokens": written}
    usage["prompt_tokens_details"] = {"cached_tokens": cached}
    return {"usage": usage | {"cache_creation_input_tokens": cache_written}}


def text_and_pictures(message: Json) -> tuple[str, list[tuple[str, str]]]:
    """Each picture is its media type and its bytes in base64."""
    if not isinstance(parts := message.get("content") or "", list):
        return parts, []
    urls = (part["image_url"]["url"] for part in parts if "image_url" in part)
    pictures = [url.removeprefix("data:").partition(";base64,")[::2] for url in urls]
    return "".join(part.get("text", "") for part in parts), pictures


def has_plain_tools(request: Request) -> bool:
    """Providers differ in the rest of JSON Schema, which the tools of an MCP server may use."""
    return all(_is_plain(tool["function"]["parameters"]) for tool in request.tools)


def _is_plain(schema: Any) -> bool:
    if not (isinstance(schema, dict) and schema.keys() <= _PLAIN_KEYS):
        return False
    match schema:
        case {"type": "object", "properties": dict(fields)}:
            return bool(fields) and all(map(_is_plain, fields.values()))
        case {"type": "array", "items": items}:
            return _is_plain(items)
        case {"type": "string"}:
            return all(choice and isinstance(choice, str) for choice in schema.get("enum", ()))
    return schema.get("type") in ("integer", "number", "boolean") and "enum" not in schema
