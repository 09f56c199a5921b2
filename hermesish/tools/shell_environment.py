"""The environment that a command gets, and the secrets in it that the model must not see."""

import os
import re
from string import Template

from hermesish.config import Settings, secret_store
from hermesish.text import lazy_pattern, mask_secrets

_PROVIDER_KEY = lazy_pattern(
    r".*_API_?(?:KEY|TOKEN|SECRET)S?|(?:OPENAI|ANTHROPIC|AZURE|VERTEXA?I?|OPENROUTER|CLAUDE|AWS"
    r"|HUGGING_?FACE|HF|REPLICATE|DATABRICKS|WATSONX|TOGETHER)\w*_(?:KEY|TOKEN|SECRET|CREDENTIALS)\w*",
    re.I,
)
_SECRET_NAME = lazy_pattern(r".*(?:TOKEN|SECRET|PASSW(?:OR)?D|PASSPHRASE|_KEY|_PASS|_PAT)", re.I)
_NEEDED_BY_COMMANDS = {"HOME", "LANG", "PATH", "USER"}
# A shorter value, as in POSTGRES_PASSWORD=postgres, is likely to be a word of the output too.
_MIN_SECRET_LENGTH = 12


def variables(settings: Settings, *, sandboxed: bool = False) -> dict[str, str]:
    """Without providers' keys. Outside the sandbox other tokens stay, for programs such as gh."""
    named = {model.api_key_env for model in (settings.model, settings.summary_model) if model}
    named.add(settings.web.key_variable)
    for server in settings.mcp.values():
        named.add(server.api_key_env)
        named.update(*(Template(value).get_identifiers() for value in server.headers.values()))
    named -= _NEEDED_BY_COMMANDS
    named |= {name for name in os.environ if _PROVIDER_KEY.fullmatch(name)}
    named |= {name for name in os.environ if sandboxed and _SECRET_NAME.fullmatch(name)}
    kept = {name: value for name, value in os.environ.items() if name not in named}
    # There is no terminal to page on or to ask at.
    return kept | {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1"}


def redact(output: str) -> str:
    """Hide the stored keys, and the secrets in the environment."""
    for name, value in sorted(os.environ.items(), key=lambda item: -len(item[1])):
        if len(value) < _MIN_SECRET_LENGTH or value not in output:
            continue
        is_secret = _SECRET_NAME.fullmatch(name) and not os.path.lexists(value)  # Or a key's file.
        output = output.replace(value, "[secret]" if is_secret else mask_secrets(value))
    return secret_store.redact(output)
