"""Text to vectors, with the built-in model or a provider's, callable from any thread."""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import httpx
import numpy as np
from numpy.typing import NDArray

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
from hermesish.llm.builtin.catalog import EMBEDDINGS
from hermesish.llm.builtin.child import usable_cores
from hermesish.llm.builtin.download import download
from hermesish.llm.builtin.encoder import Encoder, start_encoder
from hermesish.llm.http_client import configured_key, new_client
from hermesish.llm.providers.litellm_calls import embed_with_litellm
from hermesish.llm.types import Activity, Reporter
from hermesish.prompts import prompt
from hermesish.text import mask_secrets, one_line

T = TypeVar("T")
Vectors = NDArray[np.float32]


class Embedder:
    def __init__(
        self, settings: ModelSettings | None, report: Reporter, *, low_priority: bool
    ) -> None:
        """No settings means the built-in model. `low_priority` uses half of the cores."""
        self.name = settings.name if settings else EMBEDDINGS.name
        self.is_builtin = settings is None
        self.batch = 32 if settings else 8 if low_priority else 32 * usable_cores()
        """How many passages to embed at once. A turn can pause the work only between batches."""
        self.ready = False
        self.cache: dict[str, Vectors] | None = None
        """Set this to a dict if the same texts are embedded repeatedly."""
        self._settings = settings
        self.report = report
        self._low_priority = low_priority
        self._encoder: Encoder | None = None
        self._client: httpx.AsyncClient | None = None
        self._centre: Vectors = np.zeros(1, np.float32)
        self._starting = asyncio.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._submitting = threading.Lock()
        self._is_closed = False
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run_loop, daemon=True).start()

    def start(self) -> None:
        self._wait(self._start())

    def embed(self, texts: Sequence[str], timeout: float | None = None) -> Vectors:
        """Unit vectors. Raises TimeoutError, or a HermesishError."""
        cache = {} if self.cache is None else self.cache
        if new := [text for text in dict.fromkeys(texts) if text not in cache]:
            vectors = self._wait(asyncio.wait_for(self._embed(new), timeout))
            cache.update(zip(new, vectors, strict=True))
        return np.array([cache[text] for text in texts])

    def close(self) -> None:
        self._wait(self._stop(), is_last=True)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run_loop(self) -> None:
        self._loop.run_forever()
        self._loop.close()

    def _wait(self, work: Coroutine[Any, Any, T], *, is_last: bool = False) -> T:
        """Work that came after the last would never be run."""
        try:
            with self._submitting:
                if self._is_closed:
                    work.close()
                    raise CancelledError
                self._is_closed = is_last
                future = asyncio.run_coroutine_threadsafe(self._track(work), self._loop)
            return future.result()
        except CancelledError as error:
            raise HermesishError(f"{self.name} was stopped.") from error

    async def _track(self, work: Coroutine[Any, Any, T]) -> T:
        if task := asyncio.current_task():
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return await work

    async def _start(self) -> None:
        async with self._starting:
            if self._encoder and not self._encoder.is_running:
                await self._encoder.stop()
                self._encoder, self.ready = None, False
            if self.ready:
                return
            if self._settings:
                # Many models put all texts close together. Centring gives their cosines the
                # spread of the built-in model's, on which the weights were fitted.
                reference = await self._request(prompt("embedding-reference").split("\n"))
                self._centre = reference.mean(axis=0)
            else:
                if not EMBEDDINGS.path.exists():
                    try:
                        await download(EMBEDDINGS, self.report, None)
                    finally:
                        self.report(Activity(""))
                self._encoder = await start_encoder(low_priority=self._low_priority)
            self.ready = True

    async def _embed(self, texts: Sequence[str]) -> Vectors:
        await self._start()
        if self._encoder:
            return unit(await self._encoder.embed(texts))
        return unit(await self._request(texts) - self._centre)

    async def _request(self, texts: Sequence[str]) -> Vectors:
        settings = self._settings
        assert settings
        if not (settings.provider == "openai" and (base := settings.api_base)):
            return unit(np.array(await embed_with_litellm(settings, list(texts)), np.float32))
        client = self._client = self._client or new_client(base, configured_key(settings))
        body = {"model": self.name.partition("/")[2], "input": list(texts)}
        try:
            response = await client.post(f"{base}/embeddings", json=body, timeout=120)
            data = response.raise_for_status().json()["data"]
            vectors = np.array([item["embedding"] for item in data], np.float32)
            return unit(vectors.reshape(len(texts), -1))
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
            cause = one_line(mask_secrets(str(error)), 120) or type(error).__name__
            raise HermesishError(f"{self.name} gave no embeddings ({cause}).") from error

    async def _stop(self) -> None:
        # Not asyncio's own: without those, a process that is starting is awaited for ever.
        others = self._tasks - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        if self._client:
            await self._client.aclose()
        if self._encoder:
            await self._encoder.stop()


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)
