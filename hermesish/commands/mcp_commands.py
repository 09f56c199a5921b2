"""/mcp: the state of the MCP servers, and logging in to them."""

from hermesish.agent.agent import MCP_SECONDS, Agent
from hermesish.commands.definition import command
from hermesish.commands.frontend import Frontend
from hermesish.errors import UsageError, did_you_mean
from hermesish.llm.types import Activity, Notice
from hermesish.text import one_line, pluralize
from hermesish.tools.mcp import oauth
from hermesish.tools.mcp.connection import Connection


@command("mcp", "[ACTION NAME]", "List MCP servers; login, logout or reconnect")
async def _mcp(agent: Agent, frontend: Frontend, argument: str) -> None:
    connections = agent.mcp.connections
    if not connections:
        raise UsageError("There is no MCP server. Add an [mcp.NAME] table with /edit config.")
    action, *rest = argument.split(maxsplit=1) or [""]
    if action and (action.lower() not in ("login", "logout", "reconnect") or not rest):
        raise UsageError("Write /mcp, /mcp login NAME, /mcp logout NAME or /mcp reconnect NAME.")
    if rest and rest[0] not in connections:
        raise UsageError(f"There is no MCP server {rest[0]}.{did_you_mean(rest[0], connections)}")
    await agent.mcp.connected(MCP_SECONDS)
    if not action:
        frontend.show("\n".join(_describe(agent, server) for server in connections.values()))
        return
    connection = connections[rest[0]]
    if action.lower() == "login":
        await _log_in(agent, connection)
    elif action.lower() == "logout":
        if not await oauth.log_out(connection.settings.url or ""):
            raise UsageError(f"You are not logged in to {connection.name}.")
        frontend.show(f"Logged out of {connection.name}.")
    await connection.reconnect()
    if connection.is_connected:  # Otherwise it has warned already.
        frontend.show(_describe(agent, connection))


async def _log_in(agent: Agent, connection: Connection) -> None:
    if not connection.transport.can_log_in:
        raise UsageError(
            f"{connection.name} takes no login: it is a command, or its settings hold credentials."
        )
    emit = agent.session.emit
    emit(Activity(f"Waiting for the login to {connection.name}"))
    url, challenge = connection.settings.url or "", connection.transport.challenge
    try:
        await oauth.log_in(url, challenge, lambda text: emit(Notice(text)))
    finally:
        emit(Activity(""))


def _describe(agent: Agent, connection: Connection) -> str:
    if not connection.is_connected:
        return f"{connection.name}: {connection.problem or 'still connecting'}"
    names = agent.mcp.tool_names(connection)
    listed = one_line(", ".join(names), 2000)
    return f"{connection.name}: connected, {pluralize(len(names), 'tool')}. {listed}".strip()
