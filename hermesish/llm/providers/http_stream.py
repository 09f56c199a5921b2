"""Posts one request over httpx, and feeds the streamed reply to a ReplyBuilder."""

import json
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from hermesish.config import ModelSettings
from hermesish.llm import errors
from hermesish.llm.providers.apis.base import EventReader
from hermesish.llm.providers.stream import MAX_REPLY_CHARACTERS, ReplyBuilder, malformed, too_long
from hermesish.llm.types import Json, Reply

if TYPE_CHECKING:
    import httpx

# In JSON, one character can take twelve bytes.
_MAX_CHUNK_BYTES = 12 * MAX_REPLY_CHARACTERS


class HttpStream(Struct, frozen=True):
    settings: ModelSettings
    key: str | None
    """To be kept out of error messages."""
    builder: ReplyBuilder
    read_event: EventReader | None = None
    """For an API whose events are not the chunks of a chat completion."""

    async def post(
        self,
        client: "httpx.AsyncClient",
        url: str,
        body: Json,
        headers: dict[str, str] | None = None,
    ) -> Reply:
        import httpx

        timeout = httpx.Timeout(None, connect=10)  # The adapter limits the wait for the reply.
        answered = False
        try:
            sending = client.stream("POST", url, json=body, headers=headers, timeout=timeout)
            async with sending as response:
                answered = True
                if response.is_success:
                    await self._read(response)
                    return self.builder.reply()
                detail = (await self._whole_body(response)).decode(errors="replace")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if answered:
                return self.builder.reply()
            raise errors.unreachable(self.settings, str(error) or type(error).__name__) from error
        raise self._error(response.status_code, detail, response.headers)

    async def _read(self, response: "httpx.Response") -> None:
        content_type = response.headers.get("content-type", "")
        if "html" in content_type:
            raise malformed(self.settings.name)
        if content_type.startswith("application/json") and not self.read_event:
            self._add(await self._whole_body(response))  # The server does not stream.
            return
        async for line in self._lines(response):
            # Server-sent events, or Ollama's JSON Lines.
            if line.startswith((b"data:", b"{")) and (data := line.removeprefix(b"data:").strip()):
                if data == b"[DONE]":
                    self.builder.finished = True
                    return
                self._add(data)

    async def _whole_body(self, response: "httpx.Response") -> bytes:
        body = bytearray()
        async for data in response.aiter_bytes():
            self._extend(body, data)
        return bytes(body)

    async def _lines(self, response: "httpx.Response") -> AsyncIterator[bytes]:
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
            raise too_long(self.settings.name)

    def _add(self, data: bytes) -> None:
        try:
            event = json.loads(data.decode(errors="replace"))
            is_native = self.read_event and not event.get("error")
            chunks = list(self.read_event(event)) if self.read_event and is_native else [event]
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise malformed(self.settings.name) from error
        for chunk in chunks:
            if isinstance(chunk, dict) and (problem := chunk.get("error")):
                code = problem.get("code") if isinstance(problem, dict) else None
                status = code if isinstance(code, int) else 500
                raise self._error(status, json.dumps(chunk, ensure_ascii=False), {})
            self.builder.add(chunk)

    def _error(self, status: int, body: str, headers: Mapping[str, str]) -> errors.ModelError:
        return errors.from_status(self.settings, status, body, headers, self.key)
