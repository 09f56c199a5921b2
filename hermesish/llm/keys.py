"""API keys that the user has pasted: which server each belongs to, and when it is used."""

import os
import re
from contextvars import ContextVar

from msgspec import Struct

from hermesish.config import ModelSettings, secret_store
from hermesish.llm.providers.profiles import hosted_provider, provider_of

_SECRET_PREFIX = "key:"
# What litellm reads beside a provider's usual variable.
_OTHER_KEY_VARIABLES = {
    "anthropic": ("ANTHROPIC_AUTH_TOKEN",),
    "gemini": ("GOOGLE_API_KEY",),
    "mistral": ("MISTRAL_AZURE_API_KEY",),
    "openrouter": ("OR_API_KEY",),
}
# Where litellm reads other names than PROVIDER_API_BASE.
_ADDRESS_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
    "mistral": ("MISTRAL_AZURE_API_BASE",),
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
}

key_being_verified: ContextVar[str | None] = ContextVar("key_being_verified", default=None)
"""The current task's requests use this key, which is not stored yet."""


class KeyOwner(Struct, frozen=True):
    """Where a model's requests go. A stored key is sent to its owner alone."""

    name: str
    """A provider's prefix, or the address of any other server."""
    title: str
    variables: tuple[str, ...]
    """A key in one of these wins over the stored one."""
    requires_key: bool

    @property
    def variable_in_use(self) -> str | None:
        return next((name for name in self.variables if os.environ.get(name, "").strip()), None)


def key_owner(settings: ModelSettings) -> KeyOwner | None:
    """None for a model on this machine, and for a provider that only litellm knows."""
    profile = hosted_provider(prefix := provider_of(settings.name))
    if prefix == "builtin" or not (profile or settings.api_base):
        return None
    given = [settings.api_base] if settings.api_base else _addresses_in_environment(prefix)
    elsewhere = [
        address
        for address in map(_without_credentials, given)
        if not (profile and f"{address}/".startswith(f"https://{profile.host}/"))
    ]
    is_own_server = bool(settings.api_base and elsewhere)
    name = title = " ".join(dict.fromkeys(elsewhere)) or prefix
    if profile and not is_own_server:
        title = f"{profile.title} at {name}" if elsewhere else profile.title
    variables: tuple[str, ...] = ()
    if settings.api_key_env:
        variables = (settings.api_key_env,)
    elif profile and not (prefix == "openai" and is_own_server):
        variables = (f"{prefix.upper()}_API_KEY", *_OTHER_KEY_VARIABLES.get(prefix, ()))
    return KeyOwner(name, title, variables, bool(settings.api_key_env) or not is_own_server)


def key_in_environment(settings: ModelSettings) -> str | None:
    """None unless the provider's variables give exactly one API key. litellm handles the rest."""
    if settings.provider in ("ollama", "ollama_chat"):
        return os.environ.get("OLLAMA_API_KEY", "").strip() or None
    owner = key_owner(settings)
    names = [name for name in (owner.variables if owner else ()) if name.endswith("_API_KEY")]
    keys = {key for name in names if (key := os.environ.get(name, "").strip())}
    return key if len(keys) == 1 and (key := keys.pop()).isascii() and key.isprintable() else None


def stored_owners() -> list[str]:
    """The names of those that have a stored key. The keyring is not opened."""
    names = secret_store.names()
    return [name.removeprefix(_SECRET_PREFIX) for name in names if name.startswith(_SECRET_PREFIX)]


def stored_key(settings: ModelSettings, *, retry: bool = False) -> str | None:
    """None if the environment has a key. The first call may wait for the keyring."""
    owner = key_owner(settings)
    if owner is None or owner.variable_in_use:
        return None
    return secret_store.get(_SECRET_PREFIX + owner.name, retry=retry)


def store_key(owner_name: str, key: str) -> None:
    secret_store.put(_SECRET_PREFIX + owner_name, key)


def remove_key(owner_name: str) -> bool:
    return secret_store.delete(_SECRET_PREFIX + owner_name)


def key_location(owner_name: str) -> str:
    return secret_store.location(_SECRET_PREFIX + owner_name)


def address_variables(prefix: str) -> tuple[str, ...]:
    """These send a provider's requests elsewhere, as api_base does."""
    return _ADDRESS_VARIABLES.get(prefix, (f"{prefix.upper()}_API_BASE",))


def _addresses_in_environment(prefix: str) -> list[str]:
    names = address_variables(prefix)
    if os.environ.get("USE_LITELLM_PROXY", "").lower() == "true":
        names = ("LITELLM_PROXY_API_BASE",)
    return [address for name in names if (address := os.environ.get(name, "").strip())]


def _without_credentials(address: str) -> str:
    return re.sub(r"//[^/]*@", "//", address).partition("?")[0].rstrip("/")
