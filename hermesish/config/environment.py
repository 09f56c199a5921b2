"""The layer of settings that environment variables give."""

import json
import os
from contextlib import suppress
from typing import Any, get_args, get_origin

from hermesish.config.schema import ENV_PREFIX, Settings, setting_keys
from hermesish.errors import UsageError, did_you_mean
from hermesish.validation import FieldType, field_types


def from_environment() -> dict[str, Any]:
    known = [ENV_PREFIX + key.upper().replace(".", "__") for key in setting_keys()]
    near_misses = {variable.replace("__", "_") for variable in known}
    for variable in os.environ.keys() - known:
        # Other variables with our prefix may be the user's own, such as one that holds a key.
        is_ours = variable.startswith(ENV_PREFIX) and not variable.startswith(f"{ENV_PREFIX}MCP__")
        if is_ours and ("__" in variable or variable in near_misses):
            hint = did_you_mean(variable, known)
            raise UsageError(f"Unknown setting {variable} in the environment.{hint}")
    layer: dict[str, Any] = {}
    top_level = {key.partition(".")[0] for key in setting_keys()}
    for variable, text in sorted(os.environ.items(), key=lambda item: len(item[0])):
        path = variable.lower().removeprefix(ENV_PREFIX.lower()).split("__")
        if text and variable.upper().startswith(ENV_PREFIX) and path[0] in top_level:
            table = layer
            for name in path[:-1]:
                if not isinstance(table.get(name), dict):
                    table[name] = {}
                table = table[name]
            table[path[-1]] = _parse(_type_at(path), text)
    return layer


def _type_at(path: list[str]) -> FieldType:
    """An unknown key is taken as text, and is refused later along with those of other layers."""
    kind = FieldType.of(Settings)
    for name in path:
        if get_origin(kind.base) is dict:
            kind = FieldType.of(get_args(kind.base)[1])
        else:
            kind = (field_types(kind.base) if kind.is_struct else {}).get(name, FieldType.of(str))
    return kind


def _parse(kind: FieldType, text: str) -> object:
    """A list or a table is written as JSON."""
    is_table = kind.is_struct or get_origin(kind.base) is dict
    if is_table or get_origin(kind.base) in (list, tuple):
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(text), dict) or not is_table:
                return value
    if is_table:
        advice = f"Name one key, as in {ENV_PREFIX}MODEL__NAME."
        raise UsageError(f"A {ENV_PREFIX} variable names a whole table. {advice}")
    return text
