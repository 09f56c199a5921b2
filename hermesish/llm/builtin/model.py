"""A built-in model: the one asked for, or the largest smaller one that can run here."""

import asyncio

import psutil
from msgspec.structs import replace

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
from hermesish.llm.builtin import catalog
from hermesish.llm.builtin.catalog import CatalogEntry
from hermesish.llm.builtin.download import DownloadFailed, Unavailable, download
from hermesish.llm.builtin.guided_tools import GuidedTools, with_tools_as_text
from hermesish.llm.builtin.server import Server, start_server
from hermesish.llm.errors import ModelError
from hermesish.llm.providers.capabilities import Capabilities
from hermesish.llm.providers.openai_server import OpenAIServer
from hermesish.llm.types import Activity, Confirm, Json, ModelInfo, Notice, Reply, Reporter, Request
from hermesish.text import lazy_pattern

_CONTROL_TOKEN = lazy_pattern(r"<(?=\|\w+\|>)")
# On a CPU, a long prompt may take many minutes before the first token.
_TIMEOUT_SECONDS = 3600
# Background work copies and checks what was said, so its temperature is low. At zero, a small
# model can repeat itself without end.
_BACKGROUND_SAMPLING = {"temperature": 0.2}


class _Running(OpenAIServer):
    """The client of a started server, which sends llama.cpp's own options too."""

    def __init__(self, entry: CatalogEntry, window: int, server: Server, *, thinks: bool) -> None:
        base = f"{server.address}/v1"
        settings = ModelSettings(name=entry.name, api_base=base, timeout=_TIMEOUT_SECONDS)
        super().__init__(settings, server.key)
        self.server = server
        self.info = replace(entry.info, name=entry.name, window=window)
        self._entry = entry
        self._thinks = thinks

    async def complete(self, request: Request, report: Reporter) -> Reply:
        if self._entry.guided_tools and request.tools:
            if reply := await GuidedTools(self._settings, self.server).next_call(request):
                return reply
            request = with_tools_as_text(request)
        return await super().complete(request, report)

    def _body(self, request: Request, capabilities: Capabilities) -> Json:
        is_chat = not request.is_background
        slot = catalog.CHAT_SLOT if is_chat else catalog.BACKGROUND_SLOT
        return super()._body(request, capabilities) | {
            **(self._entry.sampling if is_chat else _BACKGROUND_SAMPLING),
            "id_slot": slot % self._entry.slots,
            "chat_template_kwargs": {"enable_thinking": is_chat and self._thinks},
        }


class BuiltinModel:
    def __init__(self, settings: ModelSettings, confirm: Confirm | None = None) -> None:
        catalog.fallback_chain(settings.name)
        self._settings = settings
        self._confirm = confirm
        self._starting = asyncio.Lock()
        self._running: _Running | None = None

    async def prepare(self, report: Reporter) -> ModelInfo:
        return (await self._ensure_running(report)).info

    async def complete(self, request: Request, report: Reporter) -> Reply:
        running = await self._ensure_running(report)
        messages = [_escape_control_tokens(message) for message in request.messages]
        try:
            return await running.complete(replace(request, messages=messages), report)
        except ModelError as error:
            await asyncio.sleep(0.1)  # Its exit is noticed a moment after its sockets close.
            if running.server.child.process.returncode is None:
                raise
            raise ModelError(
                f"The server for {running.info.name} died, perhaps for lack of memory. "
                "Try again, and it restarts.",
                retry=True,
            ) from error

    async def close(self) -> None:
        running, self._running = self._running, None
        if running:
            await running.close()
            await running.server.stop()

    async def _ensure_running(self, report: Reporter) -> _Running:
        async with self._starting:
            if self._running and self._running.server.child.process.returncode is not None:
                await self.close()
            self._running = self._running or await self._start_largest(report)
            return self._running

    async def _start_largest(self, report: Reporter) -> _Running:
        wanted = self._settings.name
        candidates = list(catalog.fallback_chain(catalog.fallback_for(wanted)))
        is_permanent = True
        while True:
            entry = candidates.pop(0)
            try:
                running = await self._start(entry, report, last_resort=not candidates)
            except Unavailable as error:
                if not candidates:
                    raise HermesishError(
                        f"Cannot use {entry.name}: {error}. Choose another model with /model or -m."
                    ) from error
                reason = str(error)
            except DownloadFailed:
                candidates = [smaller for smaller in candidates if smaller.path.exists()]
                if not candidates:
                    raise
                reason, is_permanent = "it could not be downloaded", False
            else:
                if is_permanent and entry.name != catalog.fallback_for(wanted):
                    catalog.save_fallback(wanted, entry.name)
                    report(Notice(f"Using {entry.name} from now on. /model {wanted} tries again."))
                return running
            fallback = candidates[0].name
            report(Notice(f"Cannot use {entry.name}: {reason}. Falling back to {fallback}."))

    async def _start(self, entry: CatalogEntry, report: Reporter, *, last_resort: bool) -> _Running:
        window = min(self._settings.context_window or entry.window, entry.max_window)
        needed, free = entry.memory_bytes(window), psutil.virtual_memory().available
        if free < needed and not last_resort:
            raise Unavailable(
                f"it needs {needed / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free"
            )
        if not entry.path.exists():
            await download(entry, report, self._confirm)
        report(Activity(f"Starting {entry.name}"))
        thinks = self._settings.reasoning_effort not in (None, "none")
        return _Running(entry, window, await start_server(entry, window), thinks=thinks)


def _escape_control_tokens(message: Json) -> Json:
    """llama.cpp would read `<|im_end|>` in someone's text as the end of their turn."""
    return message | {"content": _CONTROL_TOKEN.sub("< ", message.get("content") or "")}
