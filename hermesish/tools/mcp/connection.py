"""The connection to one MCP server. It is made in the background, and may end at any time."""

import asyncio
import logging
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from typing import IO, TYPE_CHECKING

from msgspec import Struct

from hermesish.config.schema import McpSettings
from hermesish.errors import HermesishError
from hermesish.llm.types import Json
from hermesish.text import mask_secrets, one_line
from hermesish.threads import in_daemon_thread
from hermesish.tools.mcp.transport import Transport

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

_CONNECT_SECONDS = 60
_LIST_SECONDS = 10
_MAX_TOOL_LIST_PAGES = 50
_MAX_LISTEN_PAUSE_SECONDS = 300


class Connection(Struct, dict=True):
    name: str
    settings: McpSettings
    on_tools_changed: Callable[[], None]
    warn: Callable[[str], None]
    problem: str = ""
    """Why it is not available."""

    def __post_init__(self) -> None:
        self.transport = Transport(self.name, self.settings)
        self.tools: list[Tool] = []
        self.settled = asyncio.Event()
        """Set once it has connected or failed."""
        self._client: Client | None = None
        self._task: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()
        self._tools_are_stale = asyncio.Event()
        self._listing = asyncio.Lock()

    @property
    def is_connected(self) -> bool:
        return self._client is not None

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._run())

    async def close(self) -> None:
        if self._task:
            self._closing.set()
            if not self.is_connected and not self.problem:
                self._task.cancel()
            await asyncio.wait([self._task])

    async def reconnect(self) -> None:
        await self.close()
        self._task, self.problem = None, ""
        self._closing.clear()
        self.settled.clear()
        self.start()
        await self.settled.wait()

    async def call(self, tool: str, arguments: Json, seconds: float) -> "CallToolResult":
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        try:
            async with asyncio.timeout(seconds):
                try:
                    result = await self._call(tool, arguments)
                except SessionNotFoundError:  # The server restarted, so the call was not run.
                    await self.reconnect()
                    result = await self._call(tool, arguments)
        except TimeoutError:
            raise HermesishError(f"{self.name} did not answer within {seconds:g} s.") from None
        except Exception as error:
            cause = self.transport.explain(error)
            if isinstance(error, ConnectionClosedError) and self.transport.is_one_stream:
                self._fail(cause)
            raise HermesishError(f"{self.name} failed: {cause}") from error
        if self._client:  # The next request should have the tools that this call added.
            await self._refresh_tools(self._client)
        return result

    async def _call(self, tool: str, arguments: Json) -> "CallToolResult":
        if (client := self._client) is None:
            raise HermesishError(self.problem or "it is not connected")
        return await client.call_tool(tool, arguments)

    async def _run(self) -> None:
        """One task holds the connection: the SDK must be left by the task that entered it."""
        # A server's own messages would garble the screen.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                await in_daemon_thread(lambda: import_module("mcp.client.oauth"))
                logging.getLogger("mcp").addHandler(logging.NullHandler())
                await self._stay_connected(log)
            except Exception as error:
                log.seek(0)
                cause = self.transport.explain(error)
                if cause == TimeoutError.__name__:
                    cause = f"it did not answer within {_CONNECT_SECONDS} s."
                self._fail(f"{cause} {log.read()[-200:]}")
            finally:
                self._client = None
                self.settled.set()

    async def _stay_connected(self, log: IO[str]) -> None:
        async with AsyncExitStack() as stack, asyncio.timeout(_CONNECT_SECONDS) as limit:
            client = await self.transport.connect(stack, self._on_message, log)
            await self._list_tools(client)
            limit.reschedule(None)
            for work in (self._listen(client), self._follow_changes(client)):
                stack.callback(asyncio.create_task(work).cancel)
            self._client = client
            self.settled.set()
            await self._closing.wait()

    async def _list_tools(self, client: "Client") -> None:
        pages = [await client.list_tools(cache_mode="refresh")]
        while pages[-1].next_cursor and len(pages) < _MAX_TOOL_LIST_PAGES:
            pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
        self.tools = [tool for page in pages for tool in page.tools]
        self.on_tools_changed()

    async def _on_message(self, message: object) -> None:
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            self._tools_are_stale.set()

    async def _listen(self, client: "Client") -> None:
        """From protocol version 2026-07-28, a server tells of changes only to those who ask."""
        from mcp.client.subscriptions import ListenNotSupportedError

        tools, pause = client.server_capabilities.tools, 1
        while tools and tools.list_changed:
            try:
                async with client.listen(tools_list_changed=True) as changes:
                    self._tools_are_stale.set()  # Earlier changes are not replayed.
                    async for _ in changes:
                        self._tools_are_stale.set()
            except ListenNotSupportedError:
                return
            except Exception:  # A call will report what is wrong with the server.
                pass
            await asyncio.sleep(pause)
            pause = min(2 * pause, _MAX_LISTEN_PAUSE_SECONDS)

    async def _follow_changes(self, client: "Client") -> None:
        while await self._tools_are_stale.wait():
            await self._refresh_tools(client)

    async def _refresh_tools(self, client: "Client") -> None:
        async with self._listing:
            if self._tools_are_stale.is_set():
                self._tools_are_stale.clear()
                with suppress(Exception):  # The tools known so far stay.
                    async with asyncio.timeout(_LIST_SECONDS):
                        await self._list_tools(client)

    def _fail(self, cause: str) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        self._client, self.tools = None, []
        self.problem = one_line(mask_secrets(cause), 300).rstrip(".")
        self.on_tools_changed()
        state = f"The MCP server {self.name} is not available ({self.problem})."
        self.warn(f"{state} The chat goes on without it.")
