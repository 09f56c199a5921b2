"""Calls through litellm."""

from typing import Any, Literal

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError, UsageError, did_you_mean
from hermesish.llm import errors
from hermesish.llm.error_body import without_bytes_repr
from hermesish.llm.http_client import configured_key
from hermesish.llm.model_table import model_names
from hermesish.llm.providers import profiles
from hermesish.llm.providers.capabilities import Capabilities
from hermesish.llm.providers.litellm_import import load_litellm
from hermesish.llm.providers.stream import ReplyBuilder
from hermesish.llm.types import Json, Reply, Request

Route = Literal["ollama", "responses"] | None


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


class LiteLLMCalls:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._litellm: Any = None

    async def check(self, *, has_key: bool) -> None:
        """Load litellm, and raise if it does not know the provider or finds no key."""
        self._litellm, name = await load_litellm(), self._settings.name
        # get_llm_provider would start a login for some providers, so a prefix is checked by name.
        known = self._settings.provider in self._litellm.provider_list or name in model_names()
        if not known:
            hint = self._settings.api_base and f" For a server of your own, write openai/{name}."
            raise UsageError(
                f"{name} names no provider that litellm knows. Write PROVIDER/MODEL, as in "
                f"anthropic/claude-haiku-4-5.{hint or did_you_mean(name, model_names())}"
            )
        if has_key or self._settings.api_base:
            return
        missing = self._litellm.validate_environment(name).get("missing_keys", [])
        # Clouds with several ways to sign in are left to litellm.
        if missing and all(variable.endswith("_API_KEY") for variable in missing):
            raise UsageError(
                f"{name} needs a key. Store one with /key set in the chat, or run "
                f"`export {missing[-1]}=...` and start again."
            )

    async def complete(self, arguments: Json, builder: ReplyBuilder) -> Reply:
        self._litellm = self._litellm or await load_litellm()
        stream, has_started = None, False
        try:
            stream = await self._litellm.acompletion(**arguments)
            async for chunk in stream:
                has_started = True
                builder.add(chunk.model_dump(exclude_none=True, warnings=False))
        except HermesishError:
            raise
        except Exception as error:
            raise self._translate(
                error, arguments.get("api_key"), mid_stream=has_started
            ) from error
        finally:
            if stream is not None:
                await stream.aclose()
        # litellm reports "stop" for a stream that merely ended.
        builder.finished = bool(stream.received_finish_reason or stream.intermittent_finish_reason)
        return builder.reply()

    def arguments(
        self,
        request: Request,
        capabilities: Capabilities,
        key: str | None,
        route: Route,
        window: int,
    ) -> Json:
        settings, profile = self._settings, profiles.profile_for(self._settings)
        id = settings.name.partition("/")[2] or settings.name
        arguments: Json = {
            "model": settings.name,
            "messages": [dict(message) for message in request.messages],
            "tools": request.tools or None,
            "max_tokens": request.max_tokens,
            "response_format": capabilities.response_format(request),
            "api_base": settings.api_base,
            "api_key": key,
            "reasoning_effort": capabilities.effort_for(request),
            "timeout": settings.timeout,
            "stream": True,
            "stream_options": {"include_usage": True},
            "max_retries": 0,
            "drop_params": True,
        }
        if route == "ollama":
            # Without num_ctx, Ollama silently cuts the prompt to its own default.
            arguments["model"] = f"ollama_chat/{id}"
            arguments["num_ctx"] = window
        elif profiles.provider_of(settings.name) in profiles.STORES_BY_DEFAULT and (
            capabilities.store_option or route == "responses"
        ):
            arguments["store"] = False
        if route == "responses":
            arguments["model"] = f"openai/responses/{id}"
            arguments["extra_body"] = {"include": ["reasoning.encrypted_content"]}
        if arguments["response_format"] and profile and not profile.streams_json:
            # litellm asks without a stream then, but would still send this.
            arguments["additional_drop_params"] = ["stream_options"]
        if "claude" in settings.name and route != "ollama" and not request.is_background:
            # Claude caches only up to a breakpoint. Others cache a repeated prefix unasked.
            arguments["cache_control_injection_points"] = [
                {"location": "message", "role": "system"},
                {"location": "message", "index": -1},
            ]
        return {name: value for name, value in arguments.items() if value is not None}

    def _translate(
        self, error: Exception, key: str | None, *, mid_stream: bool
    ) -> errors.ModelError:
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
        return errors.from_status(settings, status, detail, headers, key)

    async def close(self) -> None:
        if self._litellm:
            await self._litellm.close_litellm_async_clients()
            # Or the next model would be handed one of the closed clients.
            self._litellm.in_memory_llm_clients_cache.flush_cache()
