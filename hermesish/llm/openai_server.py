"""Any OpenAI-compatible server, over plain httpx: importing litellm takes seconds."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

import httpx

from hermesish.config import ModelSettings
from hermesish.llm import errors
from hermesish.llm.stream import ReplyBuilder, malformed
from hermesish.llm.table import table_row
from hermesish.llm.types import Json, ModelInfo, Notice, Reply, Report, Request
from hermesish.llm.web import is_free, look_up, named_key, new_client

ASSUMED_WINDOW = 8192

_WINDOW_KEYS = (
    "loaded_context_length",
    "max_model_len",
    "context_length",
    "context_window",
    "n_ctx",
)


class OpenAIServer:
    def __init__(self, settings: ModelSettings, key: str | None = None, extra: Json | None = None):
        self._settings = settings
        self._base = settings.api_base or ""
        self._id = settings.name.partition("/")[2]
        self._key = key
        self._extra = extra or {}
        self._client: httpx.AsyncClient | None = None
        self._info: ModelInfo | None = None
        self._refused: set[str] = set()

    @property
    def _http(self) -> httpx.AsyncClient:
        if self._client is None:
            self._key = self._key or named_key(self._settings)
            # OPENAI_API_KEY goes to OpenAI alone, unless api_key_env says otherwise.
            if not self._key and urlsplit(self._base).hostname == "api.openai.com":
                self._key = os.environ.get("OPENAI_API_KEY")
            self._client = new_client(self._base, self._key)
        return self._client

    async def prepare(self, report: Report) -> ModelInfo:
        if self._info:
            return self._info
        name = self._settings.name
        window, answered = self._settings.context_window, True
        if not window:
            window, answered = await self._ask_window()
        window = window or table_row(name).get("max_input_tokens")
        if not window and answered:
            report(assumed_window_notice(name))
        self._info = ModelInfo(name, window or ASSUMED_WINDOW, free=is_free(self._settings))
        return self._info

    async def _ask_window(self) -> tuple[int | None, bool]:
        """vLLM and OpenRouter list it; llama.cpp and LM Studio have endpoints of their own."""
        listed = await look_up(self._http, f"{self._base}/models")
        if window := self._window_in(listed):
            return window, True
        root = self._base.removesuffix("/v1")
        props, studio = await asyncio.gather(
            look_up(self._http, f"{root}/props"), look_up(self._http, f"{root}/api/v0/models")
        )
        window = _window_of(props.get("default_generation_settings")) or self._window_in(studio)
        return window, bool(listed or props)

    def _window_in(self, listing: Json) -> int | None:
        data = listing.get("data")
        entries = [it for it in data if isinstance(it, dict)] if isinstance(data, list) else []
        entry = next((it for it in entries if it.get("id") == self._id), None)
        entry = entry or (entries[0] if len(entries) == 1 else {})
        return _window_of(entry) or _window_of(entry.get("meta"))

    async def complete(self, request: Request, report: Report) -> Reply:
        builder = ReplyBuilder(self._settings.name, report)
        timeout = httpx.Timeout(self._settings.timeout, connect=10)
        url, body = f"{self._base}/chat/completions", self._body(request)
        answered = False
        try:
            async with self._http.stream("POST", url, json=body, timeout=timeout) as response:
                answered = True
                if response.is_success:
                    await self._read(response, builder)
                    return builder.reply()
                detail = (await response.aread()).decode(errors="replace")
        except httpx.ReadTimeout as error:
            raise errors.stalled(self._settings) from error
        except httpx.HTTPError as error:
            if answered:
                return builder.reply()
            raise errors.unreachable(self._settings, str(error) or type(error).__name__) from error
        if response.status_code in (400, 422) and self._learn_refused_option(body, detail):
            return await self.complete(request, report)
        raise self._error(response.status_code, detail, response.headers)

    def _body(self, request: Request) -> Json:
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        options = {
            "stream_options": {"include_usage": True},
            "tools": request.tools,
            "response_format": request.response_format,
            limit: request.max_tokens,
            "reasoning_effort": self._settings.reasoning_effort,
        }
        sent = {key: value for key, value in options.items() if value and key not in self._refused}
        return (
            {"model": self._id, "messages": request.messages, "stream": True} | sent | self._extra
        )

    def _learn_refused_option(self, body: Json, detail: str) -> bool:
        signs = {
            "stream_options": "stream_options",
            "response_format": "",  # Servers word this one in every way.
            "max_tokens": "'max_completion_tokens' instead",
        }
        refused = {option for option, sign in signs.items() if option in body and sign in detail}
        self._refused |= refused
        return bool(refused)

    async def _read(self, response: httpx.Response, builder: ReplyBuilder) -> None:
        content_type = response.headers.get("content-type", "")
        if "html" in content_type:
            raise malformed(self._settings.name)
        if content_type.startswith("application/json"):  # The server does not stream.
            self._add(await response.aread(), builder)
            return
        async for line in _lines(response):
            if line.startswith(b"data:") and (data := line.removeprefix(b"data:").strip()):
                if data == b"[DONE]":
                    builder.finished = True
                    return
                self._add(data, builder)

    def _add(self, data: bytes, builder: ReplyBuilder) -> None:
        try:
            chunk = json.loads(data.decode(errors="replace"))
        except (ValueError, RecursionError) as error:
            raise malformed(self._settings.name) from error
        if isinstance(chunk, dict) and (problem := chunk.get("error")):
            code = problem.get("code") if isinstance(problem, dict) else None
            raise self._error(code if isinstance(code, int) else 500, json.dumps(chunk), {})
        builder.add(chunk)

    def _error(self, status: int, body: str, headers: httpx.Headers | Json) -> errors.ModelError:
        try:
            problem = json.loads(body)["error"]
            message = problem if isinstance(problem, str) else str(problem["message"])
            if "n_prompt_tokens" in problem:
                message += f" n_prompt_tokens={problem['n_prompt_tokens']} n_ctx={problem['n_ctx']}"
            elif "context_length_exceeded" in body:
                message += " (context_length_exceeded)"
        except (ValueError, KeyError, TypeError):
            message = body
        return errors.from_status(self._settings, status, message, headers, self._key)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()
            self._client = None


def assumed_window_notice(name: str) -> Notice:
    return Notice(
        f"The context window of {name} is not known, so {ASSUMED_WINDOW:,} tokens are assumed. "
        "Set context_window in config.toml if it is larger."
    )


def _window_of(entry: Any) -> int | None:
    values = (entry.get(key) for key in _WINDOW_KEYS) if isinstance(entry, dict) else ()
    return next((value for value in values if isinstance(value, int) and value >= 1024), None)


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """Split at LF only: httpx's own splitting also breaks at U+2028 inside a message."""
    rest = b""
    async for data in response.aiter_bytes():
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            yield line
    if rest.rstrip().endswith((b"}", b"[DONE]")):
        yield rest
