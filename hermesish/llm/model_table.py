"""Windows and prices from the table that litellm ships, read without importing litellm."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec

from hermesish.cached_table import CachedTable
from hermesish.llm.types import Json
from hermesish.nlp.vocabulary import litellm_folder
from hermesish.schema.events import Usage


def _file() -> Path:
    return litellm_folder() / "model_prices_and_context_window_backup.json"


def _rows() -> dict[str, msgspec.Raw]:
    try:
        return msgspec.json.decode(_file().read_bytes(), type=dict[str, msgspec.Raw])
    except OSError:
        return {}


@cache
def row_table() -> CachedTable[bytes] | None:
    def read() -> Iterator[tuple[bytes, bytes]]:
        return ((name.encode(), bytes(row)) for name, row in _rows().items())

    return CachedTable("models", _file(), read) if _file().exists() else None


def model_names() -> list[str]:
    return list(_rows())


def table_row(name: str) -> Json:
    """Empty for an unknown model. Any field may be missing."""
    if name.startswith("builtin/") or not (table := row_table()):
        return {}
    key = name.encode(errors="replace")
    raw = table.get(key) or table.get(key.partition(b"/")[2])
    return msgspec.json.decode(raw, type=Json) if raw else {}


def cost(name: str, usage: Usage) -> float | None:
    """In US dollars, at list prices. Input tokens include the cached ones."""
    row = table_row(name)
    if "input_cost_per_token" not in row:
        return None

    def price(key: str, default: float = 0) -> float:
        for thousands in (272, 200, 128):
            long_context = row.get(f"{key}_above_{thousands}k_tokens")
            if long_context and usage.input_tokens > thousands * 1000:
                return float(long_context)
        return float(row.get(key) or default)

    input_price = price("input_cost_per_token")
    return (
        max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens) * input_price
        + usage.cached_tokens * price("cache_read_input_token_cost", input_price)
        + usage.cache_write_tokens * price("cache_creation_input_token_cost", input_price)
        + usage.output_tokens * price("output_cost_per_token")
    )
