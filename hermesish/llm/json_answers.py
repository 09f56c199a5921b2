"""JSON as models really write it: in fences or prose, with trailing commas, or cut off."""

import json
import re

from hermesish.llm.types import Json

_MOST = 50


def find_objects(key: str, reply: str) -> list[Json] | None:
    """Each whole object that has text under this key. None if the reply holds no JSON."""
    text = re.sub(r"<think>.*?</think>", "", reply, flags=re.S)
    text = re.sub(r'("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])', lambda it: it[1] or "", text[:200_000])
    decoder, at = json.JSONDecoder(strict=False), 0
    found: list[Json] = []
    while (at := text.find("{", at)) >= 0 and len(found) < _MOST:
        try:
            value, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            value, end = {}, at
        value = {name.lower(): it for name, it in value.items()}
        if isinstance(value.get(key), str):
            found.append(value)
            at = end
        else:
            at += 1
    return found if found or re.search(r"\[\s*\]|\{\s*\}", text) else None


def get_text(item: Json, key: str) -> str:
    value = item.get(key)
    return value if isinstance(value, str) else ""
