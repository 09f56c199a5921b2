"""The models that this machine could use. Only local servers are asked anything."""

import asyncio
import os

from msgspec import Struct

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
from hermesish.llm.builtin.catalog import CHAT_MODELS, DEFAULT, fallback_for, runtime_is_installed
from hermesish.llm.http_client import fetch_json, new_client
from hermesish.llm.keys import key_owner, stored_owners
from hermesish.llm.providers.apis.ollama import ollama_address
from hermesish.llm.providers.model_lookup import entries_in
from hermesish.llm.providers.profiles import HOSTED_PROVIDERS


class ModelChoice(Struct, frozen=True):
    model: ModelSettings
    detail: str
    summary_model: ModelSettings | None = None
    needs_key: bool = False


async def discover() -> list[ModelChoice]:
    """The first choice is the one most likely to work at once."""
    ollama = ollama_address()
    lm_studio = os.environ.get("LM_STUDIO_API_BASE", "http://127.0.0.1:1234/v1").rstrip("/")
    ollama_names, lm_studio_names = await asyncio.gather(
        _list_models(f"{ollama}/api/tags", "models", "name"),
        _list_models(f"{lm_studio}/models", "data", "id"),
    )
    choices = hosted_choices()
    choices += [_local(f"ollama_chat/{name}", ollama, "Ollama") for name in ollama_names]
    choices += [_local(f"openai/{name}", lm_studio, "LM Studio") for name in lm_studio_names]
    return sorted(choices + _builtin(), key=lambda choice: choice.needs_key)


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
        listing = await fetch_json(client, url)
    names = [str(entry.get(field, "")) for entry in entries_in(listing, key)]
    return [name for name in names if name and "embed" not in name.lower()]


def _local(name: str, address: str, program: str) -> ModelChoice:
    return ModelChoice(ModelSettings(name=name, api_base=address), f"in your {program}")


def _builtin() -> list[ModelChoice]:
    if not runtime_is_installed():
        return []
    choices = []
    for entry in sorted(CHAT_MODELS, key=lambda entry: entry.name != fallback_for(DEFAULT)):
        size = "downloaded" if entry.path.exists() else f"{entry.size} download"
        choices.append(ModelChoice(ModelSettings(name=entry.name), f"{size}; {entry.description}"))
    return choices
