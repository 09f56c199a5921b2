"""OpenAI's /chat/completions, which most other providers and servers have too."""

from hermesish.llm.model_table import table_row
from hermesish.llm.providers.apis import base
from hermesish.llm.providers.apis.base import Api, without_empty
from hermesish.llm.providers.capabilities import Capabilities
from hermesish.llm.providers.profiles import STORES_BY_DEFAULT, provider_of
from hermesish.llm.types import Json, Request


def completion_body(id: str, request: Request, capabilities: Capabilities) -> Json:
    return without_empty(
        model=id,
        messages=request.messages,
        stream=True,
        stream_options={"include_usage": True} if capabilities.stream_options else None,
        tools=request.tools,
        response_format=capabilities.response_format(request),
        reasoning_effort=capabilities.effort_for(request),
        **{capabilities.max_tokens_field: request.max_tokens},
    )


class ChatCompletions(Api):
    """At a hosted provider. A server of the user's own is called by openai_server.py."""

    def url(self, address: str) -> str:
        return base.with_route(address, "/chat/completions")

    def body(self, request: Request, capabilities: Capabilities) -> Json | None:
        body, provider = (
            completion_body(self.id, request, capabilities),
            provider_of(self.info.name),
        )
        if body.keys() & {"response_format", "reasoning_effort"}:
            return None
        if table_row(self.info.name).get("mode", "chat") != "chat":
            return None
        if provider in STORES_BY_DEFAULT and capabilities.store_option:
            body["store"] = False
        if provider == "openrouter":
            body["usage"] = {"include": True}
        if "claude" in self.id and not request.is_background:  # It caches only up to a mark.
            last = len(request.messages) - 1
            body["messages"] = [
                _with_cache_mark(message) if message["role"] == "system" or at == last else message
                for at, message in enumerate(request.messages)
            ]
        return body

    def event_reader(self) -> None:
        return None


def _with_cache_mark(message: Json) -> Json:
    content = message["content"]
    *parts, last = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return message | {"content": [*parts, last | base.CACHE_MARK]}
