"""Settings that are valid, but do not protect what the user would expect them to."""

from contextlib import suppress

from hermesish.config import ModelSettings, Settings, load_settings
from hermesish.errors import HermesishError, UsageError
from hermesish.llm.http_client import is_loopback
from hermesish.tools.rule_checks import rule_problems

_LOCAL_PROVIDERS = ("builtin", "ollama", "ollama_chat", "lm_studio", "llamafile")


def check_settings(settings: Settings) -> list[str]:
    """Warnings for the start of a chat. Raises if a deny rule is misspelt."""
    problems = list(rule_problems(settings))
    if fatal := [problem.text for problem in problems if problem.is_fatal]:
        raise UsageError(" ".join(fatal))
    warnings = [problem.text for problem in problems]
    with suppress(HermesishError):  # A program may give settings of its own, with no usable file.
        warnings += _hosted_background_work(settings, load_settings())
    return warnings


def _hosted_background_work(settings: Settings, saved: Settings) -> list[str]:
    """Someone who picks a local model for one run expects that chat to stay on the machine."""
    if settings.model.name == saved.model.name or not _is_local(settings.model):
        return []
    start = f"{settings.model.name} is local, but"
    if settings.summary_model and not _is_local(settings.summary_model):
        return [
            f"{start} summaries and memories of this chat are made by "
            f"{settings.summary_model.name}. [summary_model] in config.toml chooses that."
        ]
    if not _is_local(later := saved.summary_model or saved.model):
        return [
            f"{start} a later chat can send this one to {later.name}. "
            "--incognito or a separate workspace (-w) prevents that."
        ]
    return []


def _is_local(model: ModelSettings) -> bool:
    if model.provider in _LOCAL_PROVIDERS:
        return not model.name.endswith(("-cloud", ":cloud"))  # Ollama runs those on its servers.
    return model.provider == "openai" and is_loopback(model.api_base or "")
