"""A real MCP server on the official SDK.

With no arguments it uses stdio. Otherwise they are a kind (http, sse or oauth) and the number of an
inherited socket. $MCP_LEGACY makes it refuse the protocol versions that have no handshake.
"""

import json
import os
import secrets
import socket
import sys

from mcp import MCPError, types
from mcp.server import MCPServer
from mcp.server.auth import provider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context
from mcp.shared.auth import OAuthToken


class Accounts:
    """Approves every login, unless $MCP_DENY is set."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        self.codes[code] = provider.AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=[],
            expires_at=2**40,
            client_id=client.client_id,
        )
        answer = {"error": "access_denied"} if os.environ.get("MCP_DENY") else {"code": code}
        return provider.construct_redirect_uri(
            str(params.redirect_uri), state=params.state, **answer
        )

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = (f"issued-token-{secrets.token_hex()}" for _ in range(2))
        owner = {"client_id": client.client_id, "scopes": []}
        self.access[access] = provider.AccessToken(token=access, **owner)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, **owner)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()


async def handshake_only(context, call_next):
    if context.method == "server/discover":
        raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
    return await call_next(context)


kind = sys.argv[1] if sys.argv[1:] else "stdio"
listener = None if kind == "stdio" else socket.socket(fileno=int(sys.argv[2]))
is_legacy = bool(os.environ.get("MCP_LEGACY"))
accounts, options = Accounts(), {"middleware": [handshake_only] if is_legacy else []}
if kind == "oauth":
    root = f"http://127.0.0.1:{listener.getsockname()[1]}"
    options["auth_server_provider"] = accounts
    options["auth"] = AuthSettings(
        issuer_url=root,
        resource_server_url=f"{root}/mcp",
        validate_token_resource=False,
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
server = MCPServer("calc", log_level="CRITICAL", **options)


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    print("A stray line", file=sys.stderr)
    return a + b


@server.tool()
def die() -> str:
    """End the server."""
    os._exit(1)


@server.tool()
def query() -> str:
    raise MCPError(types.CONNECTION_CLOSED, "Could not connect to the database: connection closed")


@server.tool(structured_output=False)
def chart():
    report = types.BlobResourceContents(uri="data://report", blob="JVBERg==")
    return [
        types.ImageContent(data="iVBORw0KGgo=", mime_type="image/png"),
        types.ResourceLink(name="Sales", uri="https://example.com/sales", description="By month"),
        types.EmbeddedResource(resource=report),
    ]


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", "grown")
    if is_legacy:
        await context.session.send_tool_list_changed()
    else:
        await context.notify_tools_changed()
    return "done"


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers.get(name, "absent")


@server.tool()
def expire() -> str:
    accounts.access.clear()
    return "done"


for extra in os.environ.get("MCP_TOOLS", "").split():
    server.add_tool((lambda name: lambda: f"ran {name}")(extra), extra)

if listener:
    import uvicorn

    app = server.sse_app() if kind == "sse" else server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
else:
    if is_legacy:  # Over stdio, the SDK takes its protocol version from the first request it sees.
        probe = json.loads(sys.stdin.buffer.raw.readline())
        error = {"code": types.METHOD_NOT_FOUND, "message": "Method not found"}
        print(json.dumps({"jsonrpc": "2.0", "id": probe["id"], "error": error}), flush=True)
    server.run()
