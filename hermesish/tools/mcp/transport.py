"""How one MCP server is reached: over stdio, Streamable HTTP or the older HTTP with SSE."""

import os
from contextlib import AsyncExitStack, suppress
from string import Template
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import urlsplit

from hermesish.config.schema import McpSettings
from hermesish.errors import HermesishError
from hermesish.text import mask_secrets, one_line
from hermesish.tools.mcp.oauth import stored_login

if TYPE_CHECKING:
    import httpx2
    from mcp import Client
    from mcp.client.oauth import Challenge
    from mcp.client.session import MessageHandlerFnT

# The specification's sign of a server from before Streamable HTTP.
_OLDER_SERVER_STATUSES = (400, 404, 405)


class Transport:
    def __init__(self, name: str, settings: McpSettings) -> None:
        self.is_one_stream = True
        """Whether a closed stream ends the connection. Streamable HTTP has one for each call."""
        self.challenge: Challenge | None = None
        self._name = name
        self._settings = settings
        self._status = 0

    @property
    def can_log_in(self) -> bool:
        """Credentials in the settings take the place of a login."""
        settings = self._settings
        has_header = "authorization" in map(str.lower, settings.headers)
        has_own = settings.api_key_env or has_header or urlsplit(settings.url or "").username
        return bool(settings.url) and not has_own

    async def connect(
        self, stack: AsyncExitStack, on_message: "MessageHandlerFnT", log: IO[str]
    ) -> "Client":
        from mcp import Client, MCPError
        from mcp.client.sse import sse_client
        from mcp.client.streamable_http import streamable_http_client

        async def enter(streams: Any) -> Client:
            return await stack.enter_async_context(Client(streams, message_handler=on_message))

        self._status = 0
        if not (url := self._settings.url):
            return await enter(self._stdio(log))
        auth = await stored_login(url) if self.can_log_in else None
        http = await stack.enter_async_context(self._http_client(auth))
        self.is_one_stream = False
        try:
            streams = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
            return await enter(streams)
        except Exception as error:
            is_refusal = isinstance(_innermost(error), MCPError)
            if not is_refusal or (status := self._status) not in _OLDER_SERVER_STATUSES:
                raise
            with suppress(Exception):
                client = await enter(
                    sse_client(url, httpx_client_factory=lambda **_: self._http_client(auth))  # type: ignore[arg-type]
                )
                self.is_one_stream = True
                return client
            self._status = self._status if self._status in (401, 403) else status
            raise

    def explain(self, error: BaseException) -> str:
        """The cause of a failure, with its fix where that is known."""
        from mcp import MCPError
        from mcp.client.oauth import AuthorizationRequiredError

        error = _innermost(error)
        if isinstance(error, MCPError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, AuthorizationRequiredError) or self._status == 401:
            if self.can_log_in:
                return f"it needs a login: enter `/mcp login {self._name}` in the chat, once"
            return "HTTP 401: it refused the credentials in its settings"
        status = f"HTTP {self._status}: " if self._status >= 400 else ""
        return status + one_line(mask_secrets(str(error)), 300) or type(error).__name__

    def _stdio(self, log: IO[str]) -> Any:
        from mcp.client.stdio import StdioServerParameters, stdio_client

        settings = self._settings
        env = {name: os.path.expandvars(value) for name, value in settings.env.items()}
        command = os.path.expanduser(settings.command or "")  # noqa: PTH111
        parameters = StdioServerParameters(command=command, args=settings.args, env=env)
        return stdio_client(parameters, errlog=log)  # type: ignore[arg-type]

    def _http_client(self, auth: "httpx2.Auth | None") -> "httpx2.AsyncClient":
        import httpx2

        return httpx2.AsyncClient(
            headers=self._headers(),
            auth=auth,
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"request": [self._forget_status], "response": [self._note_response]},
        )

    def _headers(self) -> dict[str, str]:
        templates = dict(self._settings.headers)
        if variable := self._settings.api_key_env:
            templates["Authorization"] = f"Bearer ${{{variable}}}"
        headers = {}
        for name, text in templates.items():
            for variable in (template := Template(text)).get_identifiers():
                if not os.environ.get(variable):
                    raise HermesishError(f"${variable} is not set")
            headers[name] = value = template.safe_substitute(os.environ).strip()
            if not (value.isascii() and value.isprintable()):
                raise HermesishError(f"the header {name} holds characters that HTTP does not allow")
        return headers

    async def _forget_status(self, request: "httpx2.Request") -> None:
        if request.method == "POST":
            self._status = 0

    async def _note_response(self, response: "httpx2.Response") -> None:
        """The SDK's errors leave out the HTTP status."""
        from mcp.client.oauth import Challenge

        challenge = Challenge.from_response(response, self._settings.url or "")
        self.challenge = challenge or self.challenge
        # A GET is often refused, by servers that have no notifications to send.
        if challenge or response.request.method == "POST":
            self._status = response.status_code


def _innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
