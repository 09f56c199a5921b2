"""Hosted providers and Ollama, through litellm."""

import gc
import logging
import os
import sys
import threading
import warnings
from functools import cache
from typing import Any

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError, UsageError, did_you_mean
from hermesish.llm import errors
from hermesish.llm.openai_server import ASSUMED_WINDOW, assumed_window_notice
from hermesish.llm.stream import ReplyBuilder
from hermesish.llm.table import model_names, table_row
from hermesish.llm.threads import in_daemon_thread
from hermesish.llm.types import Activity, Json, ModelInfo, Reply, Report, Request
from hermesish.llm.web import look_up, named_key, new_client

# Ollama reserves memory for the whole window, so a model's maximum is rarely the right one.
_OLLAMA_WINDOW = 16_384
_QUIET_AND_OFFLINE = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOG": "ERROR",
}
_importing = threading.Lock()


def ollama_address() -> str:
    host = os.environ.get("OLLAMA_API_BASE") or os.environ.get("OLLAMA_HOST") or "127.0.0.1"
    if "://" not in host:
        host = f"http://{host}" if ":" in host else f"http://{host}:11434"
    return host.replace("//0.0.0.0", "//127.0.0.1").rstrip("/")


def _litellm() -> Any:
    with _importing:
        return _import_litellm()


@cache
def _import_litellm() -> Any:
    for name, value in _QUIET_AND_OFFLINE.items():
        os.environ.setdefault(name, value)
    # The import takes seconds. These two keep typing smooth meanwhile.
    interval, collecting = sys.getswitchinterval(), gc.isenabled()
    gc.disable()
    sys.setswitchinterval(0.0005)
    try:
        import litellm
    finally:
        sys.setswitchinterval(interval)
        if collecting:
            gc.enable()
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    logging.getLogger("LiteLLM").disabled = True
    warnings.filterwarnings("ignore", module="pydantic|litellm")
    return litellm


async def embed_with_litellm(settings: ModelSettings, texts: list[str]) -> list[list[float]]:
    litellm, key = await in_daemon_thread(_litellm), named_key(settings)
    try:
        response = await litellm.aembedding(
            model=settings.name, input=texts, api_base=settings.api_base, api_key=key, max_retries=0
        )
    except Exception as error:
        raise errors.from_status(
            settings, getattr(error, "status_code", None) or 500, str(error), {}, key
        ) from error
    return [item["embedding"] for item in response.data]


class Provider:
    def __init__(self, settings: ModelSettings) -> None:
        self._is_ollama = settings.provider in ("ollama", "ollama_chat")
        if self._is_ollama:
            address = (settings.api_base or ollama_address()).removesuffix("/v1")
            settings = settings.model_copy(update={"api_base": address})
        self._settings = settings
        self._info: ModelInfo | None = None
        self._litellm: Any = None

    async def prepare(self, report: Report) -> ModelInfo:
        if self._info:
            return self._info
        settings = self._settings
        key = named_key(settings)
        report(Activity(f"Loading {settings.name}"))
        self._litellm = await in_daemon_thread(_litellm)
        if self._is_ollama:
            self._info = await self._ask_ollama()
            return self._info
        self._check_name_and_key(key)
        row = table_row(settings.name)
        window = settings.context_window or row.get("max_input_tokens")
        if not window:
            report(assumed_window_notice(settings.name))
        self._info = ModelInfo(
            settings.name, window or ASSUMED_WINDOW, row.get("max_output_tokens")
        )
        return self._info

    def _check_name_and_key(self, key: str | None) -> None:
        name = self._settings.name
        # get_llm_provider would start a login for some providers, so a prefix is checked by name.
        known = self._settings.provider in self._litellm.provider_list or name in model_names()
        if not known:
            hint = (
                f" For a server of your own, write openai/{name}."
                if self._settings.api_base
                else ""
            )
            raise UsageError(
                f"{name} names no provider that litellm knows. Write PROVIDER/MODEL, as in "
                f"anthropic/claude-haiku-4-5.{hint or did_you_mean(name, model_names())}"
            )
        if key or self._settings.api_base:
            return
        missing = self._litellm.validate_environment(name).get("missing_keys", [])
        # Clouds with several ways to sign in are left to litellm.
        if missing and all(variable.endswith("_API_KEY") for variable in missing):
            raise UsageError(
                f"{name} needs a key. Run `export {missing[-1]}=...`, then start again."
            )

    async def _ask_ollama(self) -> ModelInfo:
        settings, base = self._settings, self._settings.api_base or ""
        async with new_client(base) as client:
            body = {"model": settings.name.partition("/")[2]}
            shown = await look_up(client, f"{base}/api/show", body)
        details = shown.get("model_info") or {}
        lengths = [value for key, value in details.items() if key.endswith(".context_length")]
        return ModelInfo(
            settings.name,
            settings.context_window or min([_OLLAMA_WINDOW, *lengths]),
            tools="tools" in shown.get("capabilities", ["tools"]),
            one_at_a_time=True,
            free=True,
        )

    async def complete(self, request: Request, report: Report) -> Reply:
        info = await self.prepare(report)
        builder = ReplyBuilder(info.name, report)
        stream = None
        try:
            stream = await self._litellm.acompletion(**self._arguments(request, info))
            async for chunk in stream:
                builder.add(chunk.model_dump(exclude_none=True, warnings=False))
        except HermesishError:
            raise
        except Exception as error:
            raise self._translate(error, mid_stream=stream is not None) from error
        finally:
            if stream is not None:
                await stream.aclose()
        # litellm makes up a "stop" for a stream that merely ended.
        builder.finished = bool(stream.received_finish_reason or stream.intermittent_finish_reason)
        return builder.reply()

    @property
    def _takes_a_schema(self) -> bool:
        return self._is_ollama or bool(
            table_row(self._settings.name).get("supports_response_schema")
        )

    def _arguments(self, request: Request, info: ModelInfo) -> Json:
        settings = self._settings
        arguments = {
            "model": settings.name,
            "messages": [dict(message) for message in request.messages],
            "tools": request.tools or None,
            "max_tokens": request.max_tokens,
            "response_format": request.response_format if self._takes_a_schema else None,
            "api_base": settings.api_base,
            "api_key": named_key(settings),
            "reasoning_effort": settings.reasoning_effort,
            "timeout": settings.timeout,
            "stream": True,
            "stream_options": {"include_usage": True},
            "max_retries": 0,
            "drop_params": True,
        }
        if self._is_ollama:
            # Without num_ctx, Ollama silently cuts the prompt to its own default.
            arguments["model"] = f"ollama_chat/{settings.name.partition('/')[2]}"
            arguments["num_ctx"] = info.window
        if "claude" in settings.name and not self._is_ollama and not request.one_off:
            # Claude caches only up to a mark. The others cache a repeated prefix by themselves.
            arguments["cache_control_injection_points"] = [
                {"location": "message", "role": "system"},
                {"location": "message", "index": -1},
            ]
        return {key: value for key, value in arguments.items() if value is not None}

    def _translate(self, error: Exception, *, mid_stream: bool) -> errors.ModelError:
        litellm, settings = self._litellm, self._settings
        error = getattr(error, "original_exception", None) or error
        detail = str(getattr(error, "message", None) or error).partition("\nTraceback")[0]
        detail = detail.partition("Exception - ")[2] or detail
        if isinstance(error, litellm.ContextWindowExceededError):
            return errors.TooLong(settings.name, detail)
        if isinstance(error, litellm.Timeout) or "Timeout on reading" in detail:
            return errors.stalled(settings)
        status = getattr(error, "status_code", None) or 500
        if mid_stream and status >= 500:
            return errors.cut_off(settings.name)
        if status == 500 and "connect" in detail.lower():
            return errors.unreachable(settings, detail)
        headers = getattr(error, "litellm_response_headers", None) or {}
        return errors.from_status(settings, status, detail, headers, named_key(settings))

    async def close(self) -> None:
        if self._litellm:
            await self._litellm.close_litellm_async_clients()
