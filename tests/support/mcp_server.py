"""A real MCP server on the official SDK: over stdio, or over HTTP on an inherited socket."""

import os
import socket
import sys

from mcp.server import MCPServer

server = MCPServer("calc", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    print("A stray line", file=sys.stderr)
    return a + b


@server.tool()
def die() -> str:
    """End the server."""
    os._exit(1)


if sys.argv[1:]:
    import uvicorn

    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
