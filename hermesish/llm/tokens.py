"""The token counts of texts, messages and requests."""

import json
from functools import lru_cache

from hermesish.llm.o200k import count_tokens
from hermesish.llm.types import PICTURES, Json, Request

MESSAGE_OVERHEAD = 4

# tiktoken's regular expression panics on very long runs of one kind of character.
_SLICE_CHARACTERS = 8192


@lru_cache(maxsize=32_768)
def count(text: str) -> int:
    starts = range(0, len(text), _SLICE_CHARACTERS)
    return sum(count_tokens(text[start : start + _SLICE_CHARACTERS]) for start in starts)


def count_message(message: Json) -> int:
    total = MESSAGE_OVERHEAD + count(message.get("content") or "")
    for call in message.get("tool_calls", ()):
        total += 2 * MESSAGE_OVERHEAD + sum(map(count, call["function"].values()))
    return total + sum(int(picture["tokens"]) for picture in message.get(PICTURES, ()))


def count_tools(tools: list[Json]) -> int:
    return count(json.dumps(tools, ensure_ascii=False)) if tools else 0


def count_request(request: Request) -> int:
    return sum(map(count_message, request.messages)) + count_tools(request.tools)


def head(text: str, tokens: int) -> str:
    """The longest start of the text, or nearly, that fits."""
    length = min(len(text), max(0, tokens) * 16)
    while length and (size := count(text[:length])) > tokens:
        length = min(length - 1, length * tokens // size)
    return text[:length]


def tail(text: str, tokens: int) -> str:
    length = min(len(text), max(0, tokens) * 16)
    while length and (size := count(text[-length:])) > tokens:
        length = min(length - 1, length * tokens // size)
    return text[len(text) - length :]
