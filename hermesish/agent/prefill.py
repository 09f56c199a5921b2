"""Has a local model read the prompt while the user types, so that it replies sooner."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from hermesish.errors import HermesishError
from hermesish.llm.types import Model, Request


class Prefiller:
    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None

    def start(self, model: Model, request: Request) -> None:
        messages = [*request.messages, {"role": "user", "content": "."}]

        async def prefill() -> None:
            with suppress(HermesishError):
                one_token = replace(request, messages=messages, max_tokens=1)
                await model.complete(one_token, lambda _: None)

        self.cancel()
        self._task = asyncio.create_task(prefill())

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()
