"""The models that this machine could use. Only local servers are asked anything."""

import asyncio
import os
from dataclasses import dataclass

from hermesish.config import ModelSettings
from hermesish.llm.builtin.catalog import CHAT_MODELS, DEFAULT, stand_in
from hermesish.llm.provider import ollama_address
from hermesish.llm.table import table_row
from hermesish.llm.web import look_up, new_client

# A key's variable, then the chat and the cheap model.
_PROVIDERS = (
    ("ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5", "anthropic/claude-haiku-5-5"),
    ("OPENAI_API_KEY", "openai/gpt-6-sol", "openai/gpt-6-luna"),
    ("GEMINI_API_KEY", "gemini/gemini-flash-latest", "gemini/gemini-flash-lite-latest"),
    ("DEEPSEEK_API_KEY", "deepseek/deepseek-v4-pro", "deepseek/deepseek-flash"),
    ("MISTRAL_API_KEY", "mistral/mistral-large-latest", "mistral/mistral-small-latest"),
    ("GROQ_API_KEY", "groq/openai/gpt-oss-120b", "groq/openai/gpt-oss-20b"),
    ("XAI_API_KEY", "xai/grok-4.7", "xai/grok-4.3"),
    ("OPENROUTER_API_KEY", "openrouter/openai/gpt-oss-120b", "openrouter/openai/gpt-oss-20b"),
)


@dataclass(frozen=True)
class Choice:
    model: ModelSettings
    detail: str
    summary_model: ModelSettings | None = None


async def discover() -> list[Choice]:
    """The first choice is the one most likely to work at once."""
    ollama, studio = await asyncio.gather(_ollama(), _lm_studio())
    return [*_hosted(), *ollama, *studio, *_builtin()]


def _hosted() -> list[Choice]:
    return [
        Choice(ModelSettings(name=chat), f"hosted, with ${variable}", ModelSettings(name=cheap))
        for variable, chat, cheap in _PROVIDERS
        if os.environ.get(variable, "").strip() and table_row(chat)
    ]


async def _listed(url: str, key: str, field: str) -> list[str]:
    async with new_client(url) as client:
        entries = (await look_up(client, url)).get(key)
    if not isinstance(entries, list):
        return []
    names = [str(entry.get(field, "")) for entry in entries if isinstance(entry, dict)]
    return [name for name in names if name and "embed" not in name.lower()]


async def _ollama() -> list[Choice]:
    base = ollama_address()
    return [
        Choice(ModelSettings(name=f"ollama_chat/{name}", api_base=base), "in your Ollama")
        for name in await _listed(f"{base}/api/tags", "models", "name")
    ]


async def _lm_studio() -> list[Choice]:
    base = os.environ.get("LM_STUDIO_API_BASE", "http://127.0.0.1:1234/v1").rstrip("/")
    return [
        Choice(ModelSettings(name=f"openai/{name}", api_base=base), "in your LM Studio")
        for name in await _listed(f"{base}/models", "data", "id")
    ]


def _builtin() -> list[Choice]:
    choices = []
    for entry in sorted(CHAT_MODELS, key=lambda entry: entry.name != stand_in(DEFAULT)):
        size = "downloaded" if entry.path.exists() else f"{entry.size} download"
        choices.append(Choice(ModelSettings(name=entry.name), f"{size}; {entry.description}"))
    return choices
