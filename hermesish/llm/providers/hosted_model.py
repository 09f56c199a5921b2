"""A hosted provider's model, or Ollama's: over its own API where we know that, else by litellm."""

import os
from typing import TYPE_CHECKING

from msgspec.structs import replace

from hermesish.config import ModelSettings
from hermesish.llm import errors
from hermesish.llm.http_client import configured_key, load_httpx, new_client
from hermesish.llm.keys import address_variables, key_in_environment
from hermesish.llm.model_table import table_row
from hermesish.llm.providers import model_lookup, profiles
from hermesish.llm.providers.apis.anthropic import Messages
from hermesish.llm.providers.apis.base import Api
from hermesish.llm.providers.apis.chat_completions import ChatCompletions
from hermesish.llm.providers.apis.gemini import GenerateContent
from hermesish.llm.providers.apis.ollama import OllamaChat, ollama_address
from hermesish.llm.providers.apis.responses import Responses
from hermesish.llm.providers.capabilities import Adapter, Capabilities, initial_capabilities
from hermesish.llm.providers.http_stream import HttpStream
from hermesish.llm.providers.litellm_calls import LiteLLMCalls, Route
from hermesish.llm.providers.litellm_import import is_configured_by_user
from hermesish.llm.providers.model_lookup import ModelListing
from hermesish.llm.providers.stream import ReplyBuilder
from hermesish.llm.types import Activity, ModelInfo, Reply, Reporter, Request

if TYPE_CHECKING:
    import httpx

_APIS: dict[str, tuple[type[Api], str]] = {
    "anthropic": (Messages, "https://api.anthropic.com"),
    "deepseek": (ChatCompletions, "https://api.deepseek.com/beta"),
    "gemini": (GenerateContent, "https://generativelanguage.googleapis.com/v1beta"),
    "groq": (ChatCompletions, "https://api.groq.com/openai/v1"),
    "openai": (ChatCompletions, "https://api.openai.com/v1"),
    "openrouter": (ChatCompletions, "https://openrouter.ai/api/v1"),
}
_ANTHROPIC_LOGIN_TOKEN = "sk-ant-oat"


class HostedModel:
    def __init__(
        self, settings: ModelSettings, *, route: Route = None, default_key: str | None = None
    ) -> None:
        """`route` overrides the API that the name implies.

        `default_key` is sent when the settings give no key, in place of one in the environment.
        """
        if settings.provider in ("ollama", "ollama_chat"):
            route = "ollama"
        elif not route and profiles.uses_responses_api(settings.name):
            route = "responses"
        if route == "ollama":
            address = (settings.api_base or ollama_address()).removesuffix("/v1")
            settings = settings.model_copy(update={"api_base": address})
        self._settings = settings
        self._route = route
        self._id = settings.name.partition("/")[2] or settings.name
        self._provider = profiles.provider_of(settings.name)
        self._profile = profiles.profile_for(settings)
        self._default_key = default_key
        self._key: str | None = None
        self._adapter = Adapter(settings, initial_capabilities(settings, direct=False))
        self._info: ModelInfo | None = None
        self._litellm = LiteLLMCalls(settings)
        self._client: httpx.AsyncClient | None = None

    async def prepare(self, report: Reporter) -> ModelInfo:
        if self._info:
            return self._info
        settings, is_ollama = self._settings, self._route == "ollama"
        self._key = configured_key(settings) or self._default_key or key_in_environment(settings)
        if not self._api_class():
            report(Activity(f"Loading {settings.name}"))
            await self._litellm.check(has_key=bool(self._key))
        await load_httpx()
        listing = await self._listing()
        window = settings.context_window or listing.window
        if not window:
            report(model_lookup.assumed_window_notice(settings.name))
        effort = profiles.lowest_effort(settings.name, self._profile, listing.thinking)
        self._adapter.capabilities = replace(self._adapter.capabilities, background_effort=effort)
        self._info = ModelInfo(
            settings.name,
            window or model_lookup.ASSUMED_WINDOW,
            listing.max_output,
            tools=listing.tools,
            vision=model_lookup.has_vision(settings, listing),
            single_slot=is_ollama,
            free=is_ollama,
        )
        return self._info

    async def _listing(self) -> ModelListing:
        settings, profile = self._settings, self._profile
        if self._route == "ollama":
            listing = await model_lookup.ollama_listing(self._address(), self._id, self._key)
            return listing or ModelListing(model_lookup.OLLAMA_WINDOW)
        if profile and profile.prefix == "openrouter":
            base = settings.api_base or os.environ.get("OPENROUTER_API_BASE")
            if listing := await model_lookup.openrouter_listing(base, self._id):
                return listing
        row = table_row(settings.name)
        limits = (row.get("max_output_tokens"), profile.max_output if profile else None)
        return ModelListing(row.get("max_input_tokens"), min(filter(None, limits), default=None))

    def _api_class(self) -> type[Api] | None:
        """None leaves it to litellm, as do its own settings and its other ways to sign in."""
        if is_configured_by_user():
            return None
        if self._route == "ollama":
            return OllamaChat
        if not self._key or self._key.startswith(_ANTHROPIC_LOGIN_TOKEN):
            return None
        if self._route == "responses":
            return Responses
        if self._provider not in _APIS or self._id.startswith("responses/"):
            return None
        return _APIS[self._provider][0]

    def _address(self) -> str:
        given = (self._settings.api_base, *map(os.environ.get, address_variables(self._provider)))
        return (next(filter(None, given), None) or _APIS[self._provider][1]).strip().rstrip("/")

    async def complete(self, request: Request, report: Reporter) -> Reply:
        await self.prepare(report)
        try:
            return await self._adapter.complete(request, report, self._attempt)
        except errors.NotFound:
            # One of these may name a proxy that has only /chat/completions.
            is_proxy = any(map(os.environ.get, address_variables("openai")))
            if not (self._route == "responses" and is_proxy):
                raise
            self._route = None
        except errors.NeedsResponsesApi:  # The model is newer than litellm's table.
            if self._route or self._provider != "openai":
                raise
            self._route = "responses"
        return await self._adapter.complete(request, report, self._attempt)

    async def _attempt(
        self, request: Request, capabilities: Capabilities, builder: ReplyBuilder
    ) -> Reply:
        assert self._info
        if api_class := self._api_class():
            api = api_class(self._id, self._info)
            if body := api.body(request, capabilities):
                url = api.url(self._address())
                self._client = self._client or new_client(url)
                stream = HttpStream(self._settings, self._key, builder, api.event_reader())
                return await stream.post(self._client, url, body, api.headers(self._key))
        arguments = self._litellm.arguments(
            request, capabilities, self._key, self._route, self._info.window
        )
        return await self._litellm.complete(arguments, builder)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()
            self._client = None
        await self._litellm.close()
