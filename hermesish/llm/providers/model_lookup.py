"""Queries a server about a model: its window, and whether it takes tools or thinks."""

import asyncio
import re
from dataclasses import dataclass, replace
from typing import Any

import httpx

from hermesish.llm.http_client import fetch_json, new_client
from hermesish.llm.providers.profiles import Thinking
from hermesish.llm.types import Json, Notice

ASSUMED_WINDOW = 8192
# Ollama reserves memory for the whole window, so a model's maximum is rarely the right one.
OLLAMA_WINDOW = 16_384


@dataclass(frozen=True)
class ModelListing:
    window: int | None
    max_output: int | None = None
    tools: bool = True
    thinking: Thinking = "unknown"


def assumed_window_notice(name: str) -> Notice:
    return Notice(
        f"The context window of {name} is not known, so {ASSUMED_WINDOW:,} tokens are assumed. "
        "Set context_window in config.toml if it is larger."
    )


async def server_window(client: httpx.AsyncClient, base: str, id: str) -> tuple[int | None, bool]:
    """The window, and whether the server answered at all.

    vLLM and OpenRouter list it; llama.cpp and LM Studio have endpoints of their own.
    """
    listed = await fetch_json(client, f"{base}/models")
    if window := _window_in(listed, id):
        return window, True
    root = base.removesuffix("/v1")
    lookups = (fetch_json(client, f"{root}/{route}") for route in ("props", "api/v0/models"))
    props, studio = await asyncio.gather(*lookups)
    window = _window_of(props.get("default_generation_settings")) or _window_in(studio, id)
    return window, bool(listed or props)


async def openrouter_listing(base: str | None, id: str) -> ModelListing | None:
    base = base or "https://openrouter.ai/api/v1"
    async with new_client(base) as client:
        listed = await fetch_json(client, f"{base.rstrip('/')}/models")
    entries = {entry.get("id"): entry for entry in entries_in(listed)}
    # A routing suffix such as :nitro has no entry of its own.
    entry = entries.get(id) or entries.get(id.partition(":")[0])
    if not entry:
        return None
    windows = (_window_of(entry), _window_of(entry.get("top_provider")))
    parameters = entry.get("supported_parameters") or ("tools", "reasoning")
    listing = ModelListing(min(filter(None, windows), default=None), tools="tools" in parameters)
    if (entry.get("reasoning") or {}).get("mandatory"):
        return replace(listing, thinking="always")
    return listing if "reasoning" in parameters else replace(listing, thinking="never")


async def is_ollama(base: str, id: str, key: str | None) -> bool:
    """Whether an OpenAI-compatible address is Ollama's, and serves this model."""
    root = base.removesuffix("/v1")
    if root == base:
        return False
    async with new_client(root, key) as client:
        answer = await fetch_json(client, f"{root}/api/version")
    return "version" in answer and await ollama_listing(root, id, key) is not None


async def ollama_listing(root: str, id: str, key: str | None) -> ModelListing | None:
    async with new_client(root, key) as client:
        shown = await fetch_json(client, f"{root}/api/show", {"model": id})
    details = shown.get("model_info")
    if not (details and isinstance(details, dict)):
        return None
    lengths = [value for key, value in details.items() if key.endswith(".context_length")]
    in_modelfile = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.M)
    capabilities = shown.get("capabilities") or ("tools", "thinking")
    return ModelListing(
        min([int(in_modelfile[1]) if in_modelfile else OLLAMA_WINDOW, *lengths]),
        tools="tools" in capabilities,
        thinking="optional" if "thinking" in capabilities else "never",
    )


def entries_in(listing: Json, key: str = "data") -> list[Json]:
    data = listing.get(key)
    return [entry for entry in data if isinstance(entry, dict)] if isinstance(data, list) else []


def _window_in(listing: Json, id: str) -> int | None:
    entries = entries_in(listing)
    entry = next((entry for entry in entries if entry.get("id") == id or len(entries) == 1), {})
    return _window_of(entry) or _window_of(entry.get("meta"))


def _window_of(entry: Any) -> int | None:
    keys = ("loaded_context_length", "max_model_len", "context_length", "context_window", "n_ctx")
    values = map(entry.get, keys) if isinstance(entry, dict) else ()
    return next((value for value in values if isinstance(value, int) and value >= 1024), None)
