"""Queries a server about a model: its window, and whether it takes tools or thinks."""

import asyncio
import re
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from hermesish.config import ModelSettings
from hermesish.llm.http_client import fetch_json, new_client
from hermesish.llm.model_table import table_row
from hermesish.llm.providers.profiles import Thinking
from hermesish.llm.types import Json, Notice

if TYPE_CHECKING:
    import httpx

ASSUMED_WINDOW = 8192
# Ollama reserves memory for the whole window, so a model's maximum is rarely the right one.
OLLAMA_WINDOW = 16_384


class ModelListing(Struct, frozen=True):
    window: int | None
    max_output: int | None = None
    tools: bool = True
    thinking: Thinking = "unknown"
    vision: bool = False


def has_vision(settings: ModelSettings, listing: ModelListing | None) -> bool:
    if settings.vision is not None:
        return settings.vision
    return bool((listing and listing.vision) or table_row(settings.name).get("supports_vision"))


def assumed_window_notice(name: str) -> Notice:
    return Notice(
        f"The context window of {name} is not known, so {ASSUMED_WINDOW:,} tokens are assumed. "
        "Set context_window in config.toml if it is larger."
    )


async def server_listing(client: "httpx.AsyncClient", base: str, id: str) -> ModelListing | None:
    """None if the server does not answer at all.

    vLLM and OpenRouter list the window; llama.cpp and LM Studio have endpoints of their own.
    """
    listed = await fetch_json(client, f"{base}/models")
    entry = _entry_in(listed, id)
    is_llama_cpp = entry.get("owned_by") == "llamacpp"
    if (window := _window_of(entry) or _window_of(entry.get("meta"))) and not is_llama_cpp:
        return ModelListing(window, vision=_takes_images(entry))
    root = base.removesuffix("/v1")
    lookups = (fetch_json(client, f"{root}/{route}") for route in ("props", "api/v0/models"))
    props, studio = await asyncio.gather(*lookups)
    entry = _entry_in(studio, id)
    window = window or _window_of(props.get("default_generation_settings")) or _window_of(entry)
    vision = _takes_images(props) or _takes_images(entry)
    return ModelListing(window, vision=vision) if window or listed or props else None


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
    window = min(filter(None, windows), default=None)
    listing = ModelListing(window, tools="tools" in parameters, vision=_takes_images(entry))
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
        vision="vision" in capabilities,
    )


def entries_in(listing: Json, key: str = "data") -> list[Json]:
    data = listing.get(key)
    return [entry for entry in data if isinstance(entry, dict)] if isinstance(data, list) else []


def _entry_in(listing: Json, id: str) -> Json:
    entries = entries_in(listing)
    return next((entry for entry in entries if entry.get("id") == id or len(entries) == 1), {})


def _takes_images(entry: Json) -> bool:
    """As OpenRouter, llama.cpp and LM Studio say it."""
    match entry:
        case {"architecture": {"input_modalities": [*modalities]}}:
            return "image" in modalities
        case {"modalities": {"vision": True}} | {"type": "vlm"}:
            return True
    return False


def _window_of(entry: Any) -> int | None:
    keys = ("loaded_context_length", "max_model_len", "context_length", "context_window", "n_ctx")
    values = map(entry.get, keys) if isinstance(entry, dict) else ()
    return next((value for value in values if isinstance(value, int) and value >= 1024), None)
