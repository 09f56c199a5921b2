"""Other programs' tools, over MCP."""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from hermesish.config.schema import McpSettings
from hermesish.llm.types import Json
from hermesish.text import lazy_pattern, one_line
from hermesish.tools import guard
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.definition import Tool, ToolContext
from hermesish.tools.mcp.connection import Connection
from hermesish.tools.mcp.results import result_text

if TYPE_CHECKING:
    from mcp.types import Tool as ListedTool


# What model providers accept as a function's name.
_MAX_NAME_LENGTH = 64
_NOT_ALLOWED = lazy_pattern(r"[^A-Za-z0-9_-]")
_QUIET_SECONDS = 5


def unique_names(tools: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """By server and tool. Those that would share a name each get a suffix of their own."""
    names = {tool: base_name(*tool) for tool in tools}
    counts = Counter(names.values())
    for tool, name in names.items():
        if counts[name] > 1:
            suffix = "_" + hashlib.sha256("\0".join(tool).encode()).hexdigest()[:8]
            names[tool] = name[: _MAX_NAME_LENGTH - len(suffix)] + suffix
    return names


def base_name(server: str, tool: str) -> str:
    return _NOT_ALLOWED.sub("_", f"mcp_{server}_{tool}")[:_MAX_NAME_LENGTH]


class McpServers:
    def __init__(self, servers: Mapping[str, McpSettings], warn: Callable[[str], None]) -> None:
        self.connections = {
            name: Connection(name, settings, self._update_tools, warn)
            for name, settings in servers.items()
        }
        self._warn = warn
        self._named_as_late: set[str] = set()
        self.tools: list[Tool] = []
        """In a fixed order, whichever server connected first."""
        # A tool that goes away stays here, so that its name never passes to another.
        self._names: dict[tuple[str, str], str] = {}

    def start(self) -> None:
        for connection in self.connections.values():
            connection.start()

    async def connected(self, seconds: float) -> None:
        """Until each has connected or failed, for a caller that has only one turn."""
        self.start()
        connections = self.connections.values()
        notice = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._warn_of_wait, seconds)
        try:
            async with asyncio.timeout(seconds):
                for connection in connections:
                    await connection.settled.wait()
        except TimeoutError:
            for connection in connections:
                connection.settled.set()
        finally:
            notice.cancel()

    def _warn_of_wait(self, seconds: float) -> None:
        for name, connection in self.connections.items():
            if not connection.settled.is_set():
                self._warn(f"Waiting up to {seconds:g} s for the MCP server {name} to start.")

    def warn_of_late_servers(self) -> None:
        """Name, once, each server whose tools a turn has to do without."""
        for name, connection in self.connections.items():
            if not (connection.is_connected or connection.problem or name in self._named_as_late):
                self._named_as_late.add(name)
                state = f"The MCP server {name} has not answered yet."
                self._warn(f"{state} The chat goes on without it until it does.")

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self.connections.values()))

    def tool_names(self, connection: Connection) -> list[str]:
        return [self._names[connection.name, listed.name] for listed in connection.tools]

    def _update_tools(self) -> None:
        """For every server, because a new tool may clash with another server's."""
        connections = sorted(self.connections.items())
        offered = [(server, tool) for _, server in connections for tool in server.tools]
        self._names = unique_names([*self._names, *((s.name, tool.name) for s, tool in offered)])
        self.tools = [self._as_tool(server, tool) for server, tool in offered]

    def _as_tool(self, connection: Connection, listed: "ListedTool") -> Tool:
        server = connection.name
        name = self._names[server, listed.name]
        is_renamed = name != f"mcp_{server}_{listed.name}"
        real_name = f"{listed.name} on {server}." if is_renamed else ""

        async def run(arguments: Json, context: ToolContext) -> str:
            shown = json.dumps(arguments, ensure_ascii=False)
            # A deny rule that names the tool without its suffix holds too.
            unsuffixed = ApprovalRequest(base_name(server, listed.name), shown, preapproved=True)
            await context.require_approval(unsuffixed)
            request = ApprovalRequest(name, shown, real_name, rule_pattern="*")
            await context.require_approval(request)
            context.untrusted_sources.add("remote")
            async with guard.watch_for_changes(name, context):
                seconds = context.workspace.settings.tools.timeout
                result = await connection.call(listed.name, arguments, seconds)
            return result_text(result, context.output_folder)

        description = one_line(f"{real_name} {listed.description or ''}", 1000)
        return Tool(name, description, listed.input_schema, run)
