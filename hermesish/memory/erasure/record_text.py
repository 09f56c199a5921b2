"""Reads and blanks the text in a log record, whatever its type and fields."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from hermesish.schema.events import ERASED

# A record cannot be read, or a tool result paired with its call, without these.
_IDENTITY_KEYS = frozenset(["v", "id", "time", "type", "tool_call_id"])
# These hold our own names and ids, so that forgetting "user" does not erase every message.
_REFERENCE_KEYS = frozenset(
    """role machine version forked_from origin model purpose strategy first_kept opener masked
    target ending tools source session memory upto ids recall outcomes feelings supersedes scenes
    by kind emotion usage hash prefix_hash steering before after added job state
    without_recall file note_file seen_files change
    revision parent removed retired restored""".split()  # noqa: SIM905
)


def is_structure(key: str, value: object) -> bool:
    """Whether a field holds no one's words. Under a reference key, words give themselves away."""
    if key in _IDENTITY_KEYS or key == "sections":
        return True
    if key not in _REFERENCE_KEYS:
        return False
    items = value.values() if isinstance(value, dict) else _as_list(value)
    return not any(
        isinstance(item, dict | list) or not str(item).isascii() or " " in str(item)
        for item in items
    )


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def strings_in(whole: object) -> Iterator[str]:
    """Every string at any depth, except the structure."""
    pending = [whole]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
            if value.startswith(("{", "[")) and "\\" in value:  # JSON, and so escaped once more.
                with suppress(ValueError, RecursionError):
                    pending.append(json.loads(value))
        elif isinstance(value, list):
            pending += reversed(value)
        elif isinstance(value, dict) and value.get("type") != "erase":
            pending += reversed(
                [item for key, item in value.items() if not is_structure(key, item)]
            )


def blanked(value: Any, holds_text: Callable[[str], bool]) -> Any:
    """A value of the same shape. A string is replaced, or dropped from its list."""
    if isinstance(value, str):
        return ERASED if holds_text(value) else value
    if isinstance(value, list):
        kept = (item for item in value if not (isinstance(item, str) and holds_text(item)))
        return [blanked(item, holds_text) for item in kept]
    if isinstance(value, dict):
        return {
            key: item if is_structure(key, item) else blanked(item, holds_text)
            for key, item in value.items()
        }
    return value
