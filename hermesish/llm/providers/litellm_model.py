"""Hosted providers and Ollama, through litellm."""

import os
from typing import Any, Literal

from msgspec.structs import replace

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError, UsageError, did_you_mean
from hermesish.llm import errors
from hermesish.llm.error_body import without_bytes_repr
from hermesish.llm.http_client import configured_key
from hermesish.llm.model_table import model_names, table_row
from hermesish.llm.providers import model_lookup, profiles
from hermesish.llm.providers.capabilities import Adapter, Capabilities, initial_capabilities
from hermesish.llm.providers.litellm_import import load_litellm
from hermesish.llm.providers.model_lookup import ModelListing
from hermesish.llm.providers.stream import ReplyBuilder
from hermesish.llm.types import Activity, Json, ModelInfo, Reply, Reporter, Request


def ollama_address() -> str:
    host = os.environ.get("OLLAMA_API_BASE") or os.environ.get("OLLAMA_HOST") or "127.0.0.1"
    if "://" not in host:
        host = f"http://{host}" if ":" in host else f"http://{host}:11434"
    return host.replace("//0.0.0.0", "//127.0.0.1").rstrip("/")


async def embed_with_litellm(settings: ModelSettings, texts: list[str]) -> list[list[float]]:
    litellm, key = await load_litellm(), configured_key(settings)
    try:
        response = await litellm.aembedding(
            model=settings.name, input=texts, api_base=settings.api_base, api_key=key, max_retries=0
        )
    except Exception as error:
        status = getattr(error, "status_code", None) or 500
        raise errors.from_status(settings, status, str(error), {}, key) from error
    return [item["embedding"] for item in response.data]


class LiteLLMModel:
    def __init__(
        self,
        settings: ModelSettings,
        *,
        route: Literal["ollama", "responses"] | None = None,
        default_key: str | None = None,
    ) -> None:
        """`route` overrides the API that the name implies.

        `default_key` is sent when the settings give no key, in place of one that litellm finds.
        """
        self._is_ollama = route == "ollama" or settings.provider in ("ollama", "ollama_chat")
        self._uses_responses = route == "responses" or profiles.uses_responses_api(settings.name)
        if self._is_ollama:
            address = (settings.api_base or ollama_address()).removesuffix("/v1")
            settings = settings.model_copy(update={"api_base": address})
        self._settings = settings
        self._id = settings.name.partition("/")[2] or settings.name
        self._profile = profiles.profile_for(settings)
        self._default_key = default_key
        self._key: str | None = None
        self._adapter = Adapter(settings, initial_capabilities(settings, direct=False))
        self._info: ModelInfo | None = None
        self._litellm: Any = None

    async def prepare(self, report: Reporter) -> ModelInfo:
        if self._info:
            return self._info
        settings = self._settings
        self._key = configured_key(settings) or self._default_key
        report(Activity(f"Loading {settings.name}"))
        self._litellm = await load_litellm()
        if not self._is_ollama:
            self._check_name_and_key()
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
            single_slot=self._is_ollama,
            free=self._is_ollama,
        )
        return self._info

    async def _listing(self) -> ModelListing:
        settings, profile = self._settings, self._profile
        if self._is_ollama:
            address = settings.api_base or ""
            listing = await model_lookup.ollama_listing(address, self._id, self._key)
            return listing or ModelListing(model_lookup.OLLAMA_WINDOW)
        if profile and profile.prefix == "openrouter":
            base = settings.api_base or os.environ.get("OPENROUTER_API_BASE")
            if listing := await model_lookup.openrouter_listing(base, self._id):
                return listing
        row = table_row(settings.name)
        limits = (row.get("max_output_tokens"), profile.max_output if profile else None)
        return ModelListing(row.get("max_input_tokens"), min(filter(None, limits), default=None))

    def _check_name_and_key(self) -> None:
        name = self._settings.name
        # get_llm_provider would start a login for some providers, so a prefix is checked by name.
        known = self._settings.provider in self._litellm.provider_list or name in model_names()
        if not known:
            hint = self._settings.api_base and f" For a server of your own, write openai/{name}."
            raise UsageError(
                f"{name} names no provider that litellm knows. Write PROVIDER/MODEL, as in "
                f"anthropic/claude-haiku-4-5.{hint or did_you_mean(name, model_names())}"
            )
        if self._key or self._settings.api_base:
            return
        missing = self._litellm.validate_environment(name).get("missing_keys", [])
        # Clouds with several ways to sign in are left to litellm.
        if missing and all(variable.endswith("_API_KEY") for variable in missing):
            raise UsageError(
                f"{name} needs a key. Store one with /key set in the chat, or run "
                f"`export {missing[-1]}=...` and start again."
            )

    async def complete(self, request: Request, report: Reporter) -> Reply:
        await self.prepare(report)
        try:
            return await self._adapter.complete(request, report, self._attempt)
        except errors.NotFound:
            # One of these may name a proxy that has only /chat/completions.
            is_proxy = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
            if not (self._uses_responses and is_proxy):
                raise
        self._uses_responses = False
        return await self._adapter.complete(request, report, self._attempt)

    async def _attempt(
        self, request: Request, capabilities: Capabilities, builder: ReplyBuilder
    ) -> Reply:
        stream, has_started = None, False
        try:
            stream = await self._litellm.acompletion(**self._arguments(request, capabilities))
            async for chunk in stream:
                has_started = True
                builder.add(chunk.model_dump(exclude_none=True, warnings=False))
        except HermesishError:
            raise
        except Exception as error:
            raise self._translate(error, mid_stream=has_started) from error
        finally:
            if stream is not None:
                await stream.aclose()
        # litellm reports "stop" for a stream that merely ended.
        builder.finished = bool(stream.received_finish_reason or stream.intermittent_finish_reason)
        return builder.reply()

    def _arguments(self, request: Request, capabilities: Capabilities) -> Json:
        settings = self._settings
        arguments: Json = {
            "model": settings.name,
            "messages": [dict(message) for message in request.messages],
            "tools": request.tools or None,
            "max_tokens": request.max_tokens,
            "response_format": capabilities.response_format(request),
            "api_base": settings.api_base,
            "api_key": self._key,
            "reasoning_effort": capabilities.effort_for(request),
            "timeout": settings.timeout,
            "stream": True,
            "stream_options": {"include_usage": True},
            "max_retries": 0,
            "drop_params": True,
        }
        if self._is_ollama and self._info:
            # Without num_ctx, Ollama silently cuts the prompt to its own default.
            arguments["model"] = f"ollama_chat/{self._id}"
            arguments["num_ctx"] = self._info.window
        elif profiles.provider_of(settings.name) in profiles.STORES_BY_DEFAULT and (
            capabilities.store_option or self._uses_responses
        ):
            arguments["store"] = False
        if self._uses_responses and not self._is_ollama:
            arguments["model"] = f"openai/responses/{self._id}"
            arguments["extra_body"] = {"include": ["reasoning.encrypted_content"]}
        if arguments["response_format"] and self._profile and not self._profile.streams_json:
            # litellm asks without a stream then, but would still send this.
            arguments["additional_drop_params"] = ["stream_options"]
        if "claude" in settings.name and not self._is_ollama and not request.is_background:
            # Claude caches only up to a breakpoint. Others cache a repeated prefix unasked.
            arguments["cache_control_injection_points"] = [
                {"location": "message", "role": "system"},
                {"location": "message", "index": -1},
            ]
        return {key: value for key, value in arguments.items() if value is not None}

    def _translate(self, error: Exception, *, mid_stream: bool) -> errors.ModelError:
        litellm, settings = self._litellm, self._settings
        error = getattr(error, "original_exception", None) or error
        detail = str(getattr(error, "message", None) or error).partition("\nTraceback")[0]
        detail = without_bytes_repr(detail.partition("Exception - ")[2] or detail)
        if isinstance(error, litellm.ContextWindowExceededError):
            return errors.ContextTooLong(settings.name, detail)
        if isinstance(error, litellm.Timeout) or "Timeout on reading" in detail:
            return errors.stalled(settings)
        status = getattr(error, "status_code", None) or 500
        if mid_stream and status >= 500:
            return errors.cut_off(settings.name)
        if status == 500 and "connect" in detail.lower():
            return errors.unreachable(settings, detail)
        headers = getattr(error, "litellm_response_headers", None) or {}
        return errors.from_status(settings, status, detail, headers, self._key)

    async def close(self) -> None:
        if self._litellm:
            await self._litellm.close_litellm_async_clients()
