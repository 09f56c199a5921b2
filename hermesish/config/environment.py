"""The layer of settings that environment variables give."""

import os
from typing import Any

from hermesish.config.schema import ENV_PREFIX, Settings, setting_keys
from hermesish.errors import UsageError, did_you_mean


def from_environment() -> dict[str, Any]:
    known = [ENV_PREFIX + key.upper().replace(".", "__") for key in setting_keys()]
    near_misses = {variable.replace("__", "_") for variable in known}
    for variable in os.environ.keys() - known:
        # Other variables with our prefix may be the user's own, such as one that holds a key.
        is_ours = variable.startswith(ENV_PREFIX) and not variable.startswith(f"{ENV_PREFIX}MCP__")
        if is_ours and ("__" in variable or variable in near_misses):
            hint = did_you_mean(variable, known)
            raise UsageError(f"Unknown setting {variable} in the environment.{hint}")
    prefixes = tuple(ENV_PREFIX + name.upper() for name in Settings.model_fields)
    if not any(variable.upper().startswith(prefixes) for variable in os.environ):
        return {}
    # Most runs have no such variable, and this import would be a tenth of their time.
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

    readable = type("Readable", (Settings, BaseSettings), {})
    try:
        return EnvSettingsSource(
            readable, env_prefix=ENV_PREFIX, env_nested_delimiter="__", env_ignore_empty=True
        )()
    except SettingsError:
        advice = f"Name one key, as in {ENV_PREFIX}MODEL__NAME."
        raise UsageError(f"A {ENV_PREFIX} variable names a whole table. {advice}") from None
