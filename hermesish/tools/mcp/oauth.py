"""Logging in to an MCP server with OAuth.

The SDK keeps the tokens in the folder of secrets, encrypted with a key from the secret store. They
are too large for some keyrings, and several processes must be able to refresh them in turn.
"""

import hashlib
import os
import secrets
import sys
import threading
from collections.abc import Callable
from subprocess import DEVNULL, STDOUT, Popen
from typing import TYPE_CHECKING

from hermesish import paths
from hermesish.config import secret_store
from hermesish.errors import HermesishError
from hermesish.threads import in_daemon_thread

if TYPE_CHECKING:
    from mcp.client.oauth import Challenge, UserAuth


async def stored_login(url: str) -> "UserAuth | None":
    """What adds the user's token to requests, and refreshes it. It never opens a browser."""
    key = await in_daemon_thread(lambda: secret_store.get(_secret_name(url), retry=True))
    return _auth(url, key) if key else None


async def log_in(url: str, challenge: "Challenge | None", show: Callable[[str], None]) -> None:
    """`challenge` is the server's last refusal, which says where to log in and for which scopes."""
    from mcp.client.oauth import OAuthError, PreRegistrationRequiredError, authorize_in_browser

    async def open_url(address: str) -> None:
        show(f"Log in with a browser on this machine: {address}")
        _open_browser(address)

    if (auth := await stored_login(url)) is None:
        key = secrets.token_hex(32)
        await in_daemon_thread(lambda: secret_store.put(_secret_name(url), key))
        auth = _auth(url, key)
    try:
        await authorize_in_browser(auth, challenge, open_url=open_url)
    except PreRegistrationRequiredError as error:
        raise HermesishError(
            "This server lets only programs that it knows log in. Make a token on its site, "
            "and name the variable that holds it in api_key_env."
        ) from error
    except OAuthError as error:
        raise HermesishError(f"The login failed: {str(error).rstrip('.')}.") from error


async def log_out(url: str) -> bool:
    """False if there was no login."""
    if (auth := await stored_login(url)) is None:
        return False
    had_tokens = await auth.get_tokens() is not None
    await auth.delete_tokens()
    await in_daemon_thread(lambda: secret_store.delete(_secret_name(url)))
    return had_tokens


def _secret_name(url: str) -> str:
    # The address itself may hold a token.
    return f"mcp:{hashlib.sha256(url.encode()).hexdigest()[:16]}"


def _auth(url: str, key: str) -> "UserAuth":
    from mcp.client.oauth import FileOAuthStore, OAuthApp

    store = FileOAuthStore(paths.secrets_folder(), encryption_key=key)
    return OAuthApp("hermesish", store=store).auth(url, user_id="local")


def _open_browser(address: str) -> None:
    has_display = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_display or sys.platform in ("darwin", "win32"):
        # In a process of its own, or the browser's messages would garble the screen.
        command = [sys.executable, "-I", "-m", "webbrowser", address]
        child = Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=STDOUT, start_new_session=True)
        threading.Thread(target=child.wait, daemon=True).start()
