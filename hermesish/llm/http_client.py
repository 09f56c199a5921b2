"""HTTP clients and keys for model servers."""

import asyncio
import ipaddress
import os
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from hermesish.config import ModelSettings
from hermesish.errors import UsageError
from hermesish.llm.keys import key_being_verified, stored_key
from hermesish.llm.model_table import table_row
from hermesish.llm.types import Json
from hermesish.threads import in_daemon_thread

if TYPE_CHECKING:
    import httpx

_FETCH_TIMEOUT_SECONDS = 2.0
_FETCH_TOTAL_SECONDS = 10.0


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


async def load_httpx() -> None:
    """The import takes a tenth of a second, for which typing should not wait."""
    await in_daemon_thread(lambda: [import_module(name) for name in ("httpx", "httpcore")])


def new_client(url: str, key: str | None = None) -> "httpx.AsyncClient":
    import httpx

    return httpx.AsyncClient(
        headers={"Authorization": f"Bearer {key}"} if key else {},
        # A proxy must not see a local chat, and loading certificates for plain HTTP wastes time.
        trust_env=not is_loopback(url),
        verify=url.startswith("https") or not is_loopback(url),
    )


async def fetch_json(client: "httpx.AsyncClient", url: str, body: Json | None = None) -> Json:
    """The response of an optional endpoint. Empty on any failure."""
    import httpx

    try:
        method = "POST" if body else "GET"
        async with asyncio.timeout(_FETCH_TOTAL_SECONDS):
            response = await client.request(method, url, json=body, timeout=_FETCH_TIMEOUT_SECONDS)
        answer = response.raise_for_status().json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TimeoutError):
        return {}
    return answer if isinstance(answer, dict) else {}


def configured_key(settings: ModelSettings) -> str | None:
    """The key that api_key_env names, or else the stored one.

    None leaves it to the transport, which reads the provider's usual variable.
    """
    if key := key_being_verified.get() or stored_key(settings):
        return key
    if not settings.api_key_env:
        return None
    key = os.environ.get(settings.api_key_env, "").strip()
    if not key:
        raise UsageError(
            f"${settings.api_key_env} is not set, but api_key_env names it for {settings.name}. "
            f"Run `export {settings.api_key_env}=...`, then start again."
        )
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"${settings.api_key_env} holds characters that no key has. Set it again.")
    return key


def is_free(settings: ModelSettings) -> bool:
    """A local address with a hosted model's name may well be a proxy to that model."""
    if settings.provider in ("builtin", "ollama", "ollama_chat"):
        return True
    return is_loopback(settings.api_base or "") and not table_row(settings.name)
