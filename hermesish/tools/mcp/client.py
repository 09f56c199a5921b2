"""Other programs' tools, over MCP."""

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from hermesish.config.schema import McpSettings
from hermesish.llm.types import Json
from hermesish.text import one_line
from hermesish.tools import guard
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.definition import Tool, ToolContext
from hermesish.tools.mcp.connection import Connection
from hermesish.tools.mcp.names import ToolNames, base_name
from hermesish.tools.mcp.results import result_text

if TYPE_CHECKING:
    from mcp.types import Tool as ListedTool


class McpServers:
    def __init__(self, servers: Mapping[str, McpSettings], warn: Callable[[str], None]) -> None:
        self.connections = {
            name: Connection(name, settings, self._update_tools, warn)
            for name, settings in servers.items()
        }
        self.tools: list[Tool] = []
        """In a fixed order, whichever server connected first."""
        self._names = ToolNames()

    def start(self) -> None:
        for connection in self.connections.values():
            connection.start()

    async def connected(self, seconds: float) -> None:
        """Until each has connected or failed, for a caller that has only one turn."""
        self.start()
        connections = self.connections.values()
        if waits := [asyncio.create_task(connection.settled.wait()) for connection in connections]:
            for wait in (await asyncio.wait(waits, timeout=seconds))[1]:
                wait.cancel()
        for connection in connections:
            connection.settled.set()

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self.connections.values()))

    def tool_names(self, connection: Connection) -> list[str]:
        return [self._names.get(connection.name, listed.name) for listed in connection.tools]

    def _update_tools(self) -> None:
        """For every server, because a new tool may clash with another server's."""
        for connection in self.connections.values():
            for listed in connection.tools:
                self._names.add(connection.name, listed.name)
        self.tools = [
            self._as_tool(connection, listed)
            for _, connection in sorted(self.connections.items())
            for listed in connection.tools
        ]

    def _as_tool(self, connection: Connection, listed: "ListedTool") -> Tool:
        server = connection.name
        name = self._names.get(server, listed.name)
        is_renamed = name != f"mcp_{server}_{listed.name}"
        real_name = f"{listed.name} on {server}." if is_renamed else ""

        async def run(arguments: Json, context: ToolContext) -> str:
            shown = json.dumps(arguments, ensure_ascii=False)
            # A deny rule that names the tool without its suffix holds too.
            await context.require_approval(
                ApprovalRequest(base_name(server, listed.name), shown, preapproved=True)
            )
            await context.require_approval(
                ApprovalRequest(name, shown, real_name, rule_pattern="*")
            )
            context.untrusted_sources.add("remote")
            workspace = context.workspace
            async with guard.watch_for_changes(name, context):
                result = await connection.call(
                    listed.name, arguments, workspace.settings.tools.timeout
                )
            folder = None if context.incognito else workspace.path / ".history" / "output"
            return result_text(result, folder)

        description = one_line(f"{real_name} {listed.description or ''}", 1000)
        return Tool(name, description, listed.input_schema, run)
