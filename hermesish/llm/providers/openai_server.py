"""Any OpenAI-compatible server, over plain httpx: importing litellm takes seconds."""

import json
from collections.abc import AsyncIterator

import httpx

from hermesish.config import ModelSettings
from hermesish.llm import errors
from hermesish.llm.http_client import configured_key, is_free, new_client
from hermesish.llm.model_table import table_row
from hermesish.llm.providers import model_lookup
from hermesish.llm.providers.capabilities import Adapter, Capabilities, initial_capabilities
from hermesish.llm.providers.model_lookup import ModelListing, has_vision
from hermesish.llm.providers.profiles import profile_for
from hermesish.llm.providers.stream import MAX_REPLY_CHARACTERS, ReplyBuilder, malformed, too_long
from hermesish.llm.types import Json, ModelInfo, Reply, Reporter, Request

# In JSON, one character can take twelve bytes.
_MAX_CHUNK_BYTES = 12 * MAX_REPLY_CHARACTERS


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
    def _http(self) -> httpx.AsyncClient:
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
        timeout = httpx.Timeout(None, connect=10)  # The adapter limits the wait for the reply.
        url, body = f"{self._base}/chat/completions", self._body(request, capabilities)
        answered = False
        try:
            async with self._http.stream("POST", url, json=body, timeout=timeout) as response:
                answered = True
                if response.is_success:
                    await self._read(response, builder)
                    return builder.reply()
                detail = (await self._whole_body(response)).decode(errors="replace")
        except httpx.HTTPError as error:
            if answered:
                return builder.reply()
            raise errors.unreachable(self._settings, str(error) or type(error).__name__) from error
        raise self._error(response.status_code, detail, response.headers)

    def _body(self, request: Request, capabilities: Capabilities) -> Json:
        options = {
            "stream_options": capabilities.stream_options and {"include_usage": True},
            "tools": request.tools,
            "response_format": capabilities.response_format(request),
            capabilities.max_tokens_field: request.max_tokens,
            "reasoning_effort": capabilities.effort_for(request),
        }
        if options["reasoning_effort"] == "none" and self._profile and self._profile.thinking_off:
            options |= {"reasoning_effort": None} | self._profile.thinking_off
        body = {"model": self._id, "messages": request.messages, "stream": True}
        return body | {key: value for key, value in options.items() if value}

    async def _read(self, response: httpx.Response, builder: ReplyBuilder) -> None:
        content_type = response.headers.get("content-type", "")
        if "html" in content_type:
            raise malformed(self._settings.name)
        if content_type.startswith("application/json"):  # The server does not stream.
            self._add(await self._whole_body(response), builder)
            return
        async for line in self._lines(response):
            if line.startswith(b"data:") and (data := line.removeprefix(b"data:").strip()):
                if data == b"[DONE]":
                    builder.finished = True
                    return
                self._add(data, builder)

    async def _whole_body(self, response: httpx.Response) -> bytes:
        body = bytearray()
        async for data in response.aiter_bytes():
            self._extend(body, data)
        return bytes(body)

    async def _lines(self, response: httpx.Response) -> AsyncIterator[bytes]:
        """Split at LF only: httpx's own splitting also breaks at U+2028 inside a message."""
        line = bytearray()
        async for data in response.aiter_bytes():
            *ends, start = data.split(b"\n")
            for end in ends:
                yield bytes(line) + end
                line.clear()
            self._extend(line, start)
        if line.rstrip().endswith((b"}", b"[DONE]")):
            yield bytes(line)

    def _extend(self, chunk: bytearray, data: bytes) -> None:
        chunk.extend(data)
        if len(chunk) > _MAX_CHUNK_BYTES:
            raise too_long(self._settings.name)

    def _add(self, data: bytes, builder: ReplyBuilder) -> None:
        try:
            chunk = json.loads(data.decode(errors="replace"))
        except (ValueError, RecursionError) as error:
            raise malformed(self._settings.name) from error
        if isinstance(chunk, dict) and (problem := chunk.get("error")):
            code = problem.get("code") if isinstance(problem, dict) else None
            status = code if isinstance(code, int) else 500
            raise self._error(status, json.dumps(chunk, ensure_ascii=False), {})
        builder.add(chunk)

    def _error(self, status: int, body: str, headers: httpx.Headers | Json) -> errors.ModelError:
        return errors.from_status(self._settings, status, body, headers, self._key)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()
            self._client = None
