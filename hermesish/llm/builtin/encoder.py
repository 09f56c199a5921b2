"""Starts the embedding model's process, and asks it for vectors."""

import asyncio
from base64 import b64decode
from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from hermesish.errors import HermesishError
from hermesish.llm.builtin.catalog import EMBEDDINGS
from hermesish.llm.builtin.child import Child, start_child, usable_cores
from hermesish.llm.builtin.server import startup_error

# Whole sentences are shared among threads, which scales better than sharing each multiplication.
_ONE_BLAS_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Encoder:
    def __init__(self, child: Child) -> None:
        self._child = child
        self._ids = count()
        self._waiting: dict[int, asyncio.Future[str]] = {}
        self._listener = asyncio.create_task(self._listen())

    @property
    def is_running(self) -> bool:
        return not self._listener.done()

    async def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        id = next(self._ids)
        answer = self._waiting[id] = asyncio.get_running_loop().create_future()
        try:
            self._child.send({"id": id, "texts": list(texts)})
            await asyncio.wait([answer, self._listener], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[id]
        if not answer.done():
            cause = self._child.log_tail().rpartition("\n")[2] or "its process ended"
            raise HermesishError(f"{EMBEDDINGS.name} gave no embeddings ({cause}).")
        return np.frombuffer(b64decode(answer.result()), np.float32).reshape(len(texts), -1)

    async def stop(self) -> None:
        await self._child.stop()

    async def _listen(self) -> None:
        while message := await self._child.receive():
            if answer := self._waiting.get(message["id"]):
                answer.set_result(message["vectors"])


async def start_encoder(*, low_priority: bool) -> Encoder:
    """`low_priority` leaves half of the cores to the chat."""
    threads = max(1, usable_cores() // 2) if low_priority else usable_cores()
    child = await start_child("encode", {"threads": threads}, _ONE_BLAS_THREAD)
    try:
        if await child.receive():
            return Encoder(child)
        raise startup_error(EMBEDDINGS, child.process.returncode, child.log_tail())
    except BaseException:
        await child.stop()
        raise
