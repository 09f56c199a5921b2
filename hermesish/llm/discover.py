"""The models that this machine could use. Only local servers are asked anything."""

import asyncio
import os
from dataclasses import dataclass

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
from hermesish.llm.builtin.catalog import CHAT_MODELS, DEFAULT, fallback_for, runtime_is_installed
from hermesish.llm.http_client import fetch_json, new_client
from hermesish.llm.keys import key_owner, stored_owners
from hermesish.llm.providers.litellm_model import ollama_address
from hermesish.llm.providers.profiles import HOSTED_PROVIDERS


@dataclass(frozen=True)
class ModelChoice:
    model: ModelSettings
    detail: str
    summary_model: ModelSettings | None = None
    needs_key: bool = False


async def discover() -> list[ModelChoice]:
    """The first choice is the one most likely to work at once."""
    ollama_models, lm_studio_models = await asyncio.gather(_ollama(), _lm_studio())
    hosted = hosted_choices()
    ready = [choice for choice in hosted if not choice.needs_key]
    return [
        *ready,
        *ollama_models,
        *lm_studio_models,
        *_builtin(),
        *(choice for choice in hosted if choice.needs_key),
    ]


def hosted_choices() -> list[ModelChoice]:
    try:
        stored = stored_owners()
    except HermesishError:  # Choosing a hosted model reports it. The others need no key.
        stored = []
    choices = []
    for profile in HOSTED_PROVIDERS:
        chat, summary = (ModelSettings(name=n) for n in (profile.chat_model, profile.summary_model))
        owner = key_owner(chat)
        assert owner
        if variable := owner.variable_in_use:
            choices.append(ModelChoice(chat, f"hosted, with ${variable}", summary))
        elif owner.name in stored:
            choices.append(ModelChoice(chat, "hosted, with your stored key", summary))
        else:
            detail = f"asks for your {profile.title} key"
            choices.append(ModelChoice(chat, detail, summary, needs_key=True))
    return choices


async def _list_models(url: str, key: str, field: str) -> list[str]:
    async with new_client(url) as client:
        entries = (await fetch_json(client, url)).get(key)
    if not isinstance(entries, list):
        return []
    names = [str(entry.get(field, "")) for entry in entries if isinstance(entry, dict)]
    return [name for name in names if name and "embed" not in name.lower()]


async def _ollama() -> list[ModelChoice]:
    base = ollama_address()
    return [
        ModelChoice(ModelSettings(name=f"ollama_chat/{name}", api_base=base), "in your Ollama")
        for name in await _list_models(f"{base}/api/tags", "models", "name")
    ]


async def _lm_studio() -> list[ModelChoice]:
    base = os.environ.get("LM_STUDIO_API_BASE", "http://127.0.0.1:1234/v1").rstrip("/")
    return [
        ModelChoice(ModelSettings(name=f"openai/{name}", api_base=base), "in your LM Studio")
        for name in await _list_models(f"{base}/models", "data", "id")
    ]


def _builtin() -> list[ModelChoice]:
    if not runtime_is_installed():
        return []
    choices = []
    for entry in sorted(CHAT_MODELS, key=lambda entry: entry.name != fallback_for(DEFAULT)):
        size = "downloaded" if entry.path.exists() else f"{entry.size} download"
        choices.append(ModelChoice(ModelSettings(name=entry.name), f"{size}; {entry.description}"))
    return choices
