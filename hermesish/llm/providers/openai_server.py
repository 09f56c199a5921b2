"""Any OpenAI-compatible server, over plain httpx: importing litellm takes seconds."""

from typing import TYPE_CHECKING

from hermesish.config import ModelSettings
from hermesish.llm.http_client import configured_key, is_free, new_client
from hermesish.llm.model_table import table_row
from hermesish.llm.providers import model_lookup
from hermesish.llm.providers.apis.chat_completions import completion_body
from hermesish.llm.providers.capabilities import Adapter, Capabilities, initial_capabilities
from hermesish.llm.providers.http_stream import HttpStream
from hermesish.llm.providers.model_lookup import ModelListing, has_vision
from hermesish.llm.providers.profiles import profile_for
from hermesish.llm.providers.stream import ReplyBuilder
from hermesish.llm.types import Json, ModelInfo, Reply, Reporter, Request

if TYPE_CHECKING:
    import httpx


class OpenAIServer:
    def __init__(self, settings: ModelSettings, key: str | None = None) -> None:
        self._settings = settings
        self._base = settings.api_base or ""
        self._id = settings.name.partition("/")[2]
        self._key = key
        self._client: httpx.AsyncClient | None = None
        self._info: ModelInfo | None = None
        self._profile = profile_for(settings)
        self._adapter = Adapter(settings, initial_capabilities(settings, direct=True))

    @property
    def _http(self) -> "httpx.AsyncClient":
        if self._client is None:
            self._key = self._key or configured_key(self._settings)
            self._client = new_client(self._base, self._key)
        return self._client

    async def prepare(self, report: Reporter) -> ModelInfo:
        if self._info:
            return self._info
        name = self._settings.name
        listing: ModelListing | None = ModelListing(self._settings.context_window)
        if not self._settings.context_window:
            listing = await model_lookup.server_listing(self._http, self._base, self._id)
        window = (listing and listing.window) or table_row(name).get("max_input_tokens")
        if not window and listing:
            report(model_lookup.assumed_window_notice(name))
        window = window or model_lookup.ASSUMED_WINDOW
        vision = has_vision(self._settings, listing)
        self._info = ModelInfo(name, window, vision=vision, free=is_free(self._settings))
        return self._info

    async def complete(self, request: Request, report: Reporter) -> Reply:
        return await self._adapter.complete(request, report, self._attempt)

    async def _attempt(
        self, request: Request, capabilities: Capabilities, builder: ReplyBuilder
    ) -> Reply:
        client, url = self._http, f"{self._base}/chat/completions"
        stream = HttpStream(self._settings, self._key, builder)
        return await stream.post(client, url, self._body(request, capabilities))

    def _body(self, request: Request, capabilities: Capabilities) -> Json:
        body = completion_body(self._id, request, capabilities)
        if body.get("reasoning_effort") == "none" and self._profile and self._profile.thinking_off:
            del body["reasoning_effort"]
            body |= self._profile.thinking_off
        return body

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()
            self._client = None
