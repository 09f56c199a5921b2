"""Other programs' tools, over MCP. A server connects in the background, and may die freely."""

import asyncio
import json
import logging
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from importlib import import_module
from typing import IO, Any

from hermesish.config.schema import McpSettings
from hermesish.errors import HermesishError
from hermesish.llm.threads import in_daemon_thread
from hermesish.llm.types import Json
from hermesish.text import mask_secrets, one_line
from hermesish.tools import guard
from hermesish.tools.approval import Permission
from hermesish.tools.tool import ERROR, Bench, Tool, Toolbox

_CONNECT_SECONDS = 60


class McpServers:
    def __init__(
        self, servers: Mapping[str, McpSettings], toolbox: Toolbox, warn: Callable[[str], None]
    ) -> None:
        self._servers = [_Server(name, it, toolbox, warn) for name, it in servers.items()]
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        self._tasks = self._tasks or [asyncio.create_task(it.serve()) for it in self._servers]

    async def connected(self, seconds: float) -> None:
        """Until each has connected or failed, for a caller that has only one turn."""
        self.start()
        if waits := [asyncio.create_task(it.settled.wait()) for it in self._servers]:
            for wait in (await asyncio.wait(waits, timeout=seconds))[1]:
                wait.cancel()
        for server in self._servers:
            server.settled.set()

    async def close(self) -> None:
        for server, task in zip(self._servers, self._tasks, strict=False):
            server.ending.set() if server.client else task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


class _Server:
    def __init__(
        self, name: str, settings: McpSettings, toolbox: Toolbox, warn: Callable[[str], None]
    ) -> None:
        self.settled = asyncio.Event()
        self.ending = asyncio.Event()
        self.client: Any = None
        self._name = name
        self._settings = settings
        self._toolbox = toolbox
        self._warn = warn

    async def serve(self) -> None:
        """One task holds the connection: the SDK must be left by the task that entered it."""
        # A server's own messages would garble the screen.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                await in_daemon_thread(lambda: import_module("mcp"))
                logging.getLogger("mcp").addHandler(logging.NullHandler())
                async with AsyncExitStack() as stack, asyncio.timeout(_CONNECT_SECONDS) as limit:
                    client = await self._connect(stack, log)
                    self._toolbox.set_guests(self._name, await self._tools(client))
                    limit.reschedule(None)
                    self.client = client
                    self.settled.set()
                    await self.ending.wait()
            except Exception as error:
                log.seek(0)
                if not self.ending.is_set():
                    self._gone(f"{_cause(error)} {log.read()[-200:]}")
            finally:
                self.settled.set()

    async def _connect(self, stack: AsyncExitStack, log: IO[str]) -> Any:
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        settings = self._settings
        transport: Any
        if settings.url:
            key = os.environ.get(settings.api_key_env or "", "")
            if settings.api_key_env and not key:
                raise HermesishError(f"${settings.api_key_env} is not set")
            http = httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=httpx2.Timeout(30, read=None),
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(settings.url, http_client=http)
        else:
            env = {name: os.path.expandvars(value) for name, value in settings.env.items()}
            command = os.path.expanduser(settings.command or "")  # noqa: PTH111
            parameters = StdioServerParameters(command=command, args=settings.args, env=env)
            transport = stdio_client(parameters, errlog=log)  # type: ignore[arg-type]
        return await stack.enter_async_context(Client(transport))

    async def _tools(self, client: Any) -> list[Tool]:
        pages = [await client.list_tools()]
        while pages[-1].next_cursor and len(pages) < 50:
            pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
        return [self._as_tool(it) for page in pages for it in page.tools]

    def _as_tool(self, listed: Any) -> Tool:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp_{self._name}_{listed.name}")[:64]

        async def run(arguments: Json, bench: Bench) -> str:
            shown = json.dumps(arguments, ensure_ascii=False)
            await bench.require(Permission(name, shown, family="*"))
            bench.has_read.add("remote")
            async with guard.watching(name, bench):
                return await self._call(
                    listed.name, arguments, bench.workspace.settings.tools.timeout
                )

        return Tool(name, one_line(listed.description or "", 1000), listed.input_schema, run)

    async def _call(self, name: str, arguments: Json, seconds: float) -> str:
        try:
            async with asyncio.timeout(seconds):
                result = await self.client.call_tool(name, arguments)
        except TimeoutError:
            raise HermesishError(f"{self._name} did not answer within {seconds:g} s.") from None
        except Exception as error:
            if re.search("closed|broken|connect", cause := _cause(error), re.I):
                self._gone(cause)
                self.ending.set()
            raise HermesishError(f"{self._name} failed: {cause}") from error
        parts = [
            getattr(it, "text", None)
            or getattr(getattr(it, "resource", None), "text", f"[{it.type}]")
            for it in result.content
        ]
        text = "\n".join(parts) or json.dumps(result.structured_content, ensure_ascii=False)
        return ERROR + text if result.is_error else text

    def _gone(self, cause: str) -> None:
        self._toolbox.set_guests(self._name, [])
        cause = one_line(mask_secrets(cause), 300).rstrip(".")
        self._warn(
            f"The MCP server {self._name} is not available ({cause}). The chat goes on without it."
        )


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
