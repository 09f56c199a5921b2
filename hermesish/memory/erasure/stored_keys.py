"""Finds the stored API keys that an erased text is a part of."""

from collections.abc import Sequence

from hermesish.config import secret_store
from hermesish.text import lazy_pattern

# Only for such a text is the keyring opened, which may ask for a password.
_MAY_BE_A_KEY = lazy_pattern(r"[!-~]{12,}")


def secrets_holding(texts: Sequence[str]) -> list[str]:
    parts = [text.strip() for text in texts if _MAY_BE_A_KEY.fullmatch(text.strip())]
    names = secret_store.names() if parts else []
    return [name for name in names if any(part in (secret_store.get(name) or "") for part in parts)]
