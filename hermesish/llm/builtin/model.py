"""A built-in model: the one asked for, or the largest below it that this machine can have."""

import asyncio
import re
from dataclasses import replace

import psutil

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
from hermesish.llm.builtin import catalog
from hermesish.llm.builtin.catalog import Entry
from hermesish.llm.builtin.download import DownloadFailed, Unavailable, download
from hermesish.llm.builtin.server import Server, start_server
from hermesish.llm.errors import ModelError
from hermesish.llm.openai_server import OpenAIServer
from hermesish.llm.types import Activity, Confirm, Json, ModelInfo, Notice, Reply, Report, Request

_CONTROL_TOKEN = re.compile(r"<(?=\|\w+\|>)")
# A processor may read a long prompt for many minutes before the first word.
_TIMEOUT = 3600


class BuiltinModel:
    def __init__(self, settings: ModelSettings, confirm: Confirm | None = None) -> None:
        catalog.from_here_down(settings.name)
        self._settings = settings
        self._confirm = confirm
        self._starting = asyncio.Lock()
        self._running: tuple[Server, OpenAIServer, ModelInfo] | None = None

    async def prepare(self, report: Report) -> ModelInfo:
        return (await self._ensure_running(report))[2]

    async def complete(self, request: Request, report: Report) -> Reply:
        server, client, info = await self._ensure_running(report)
        messages = [_defused(message) for message in request.messages]
        try:
            return await client.complete(replace(request, messages=messages), report)
        except ModelError as error:
            await asyncio.sleep(0.1)  # Its exit is noticed a moment after its sockets close.
            if server.child.exit_code is None:
                raise
            raise ModelError(
                f"The server for {info.name} died, perhaps for lack of memory. "
                "Try again, and it restarts.",
                retry=True,
            ) from error

    async def close(self) -> None:
        running, self._running = self._running, None
        if running:
            await running[1].close()
            await running[0].child.stop()

    async def _ensure_running(self, report: Report) -> tuple[Server, OpenAIServer, ModelInfo]:
        async with self._starting:
            if self._running and self._running[0].child.exit_code is not None:
                await self.close()
            self._running = self._running or await self._start_largest(report)
            return self._running

    async def _start_largest(self, report: Report) -> tuple[Server, OpenAIServer, ModelInfo]:
        wanted = self._settings.name
        ladder = list(catalog.from_here_down(catalog.stand_in(wanted)))
        lasting = True
        while True:
            entry = ladder.pop(0)
            try:
                running = await self._start(entry, report, last_resort=not ladder)
            except Unavailable as error:
                if not ladder:
                    raise HermesishError(
                        f"Cannot use {entry.name}: {error}. Choose another model with /model or -m."
                    ) from error
                reason = str(error)
            except DownloadFailed:
                ladder = [smaller for smaller in ladder if smaller.path.exists()]
                if not ladder:
                    raise
                reason, lasting = "it could not be downloaded", False
            else:
                if lasting and entry.name != catalog.stand_in(wanted):
                    catalog.remember_stand_in(wanted, entry.name)
                    report(Notice(f"Using {entry.name} from now on. /model {wanted} tries again."))
                return running
            report(Notice(f"Cannot use {entry.name}: {reason}. Stepping down to {ladder[0].name}."))

    async def _start(
        self, entry: Entry, report: Report, *, last_resort: bool
    ) -> tuple[Server, OpenAIServer, ModelInfo]:
        free = psutil.virtual_memory().available
        if free < entry.memory_bytes and not last_resort:
            raise Unavailable(
                f"it needs {entry.memory_bytes / 1e9:.1f} GB of memory "
                f"and {free / 1e9:.1f} GB is free"
            )
        if not entry.path.exists():
            await download(entry, report, self._confirm)
        report(Activity(f"Starting {entry.name}"))
        window = min(self._settings.context_window or entry.window, entry.max_window)
        server = await start_server(entry, window)
        thinks = self._settings.reasoning_effort not in (None, "none")
        client = OpenAIServer(
            ModelSettings(name=entry.name, api_base=f"{server.address}/v1", timeout=_TIMEOUT),
            server.key,
            {"temperature": entry.temperature, "chat_template_kwargs": {"enable_thinking": thinks}},
        )
        info = ModelInfo(
            entry.name,
            window,
            entry.max_output,
            tools=entry.tools,
            summarises=entry.summarises,
            english_only=entry.english_only,
            simple_prompt=entry.simple_prompt,
            one_at_a_time=True,
            warms=True,
            free=True,
        )
        return server, client, info


def _defused(message: Json) -> Json:
    """llama.cpp would read `<|im_end|>` in someone's text as the end of their turn."""
    return message | {"content": _CONTROL_TOKEN.sub("< ", message.get("content") or "")}
