"""Token counts with tiktoken's o200k vocabulary, offline."""

import json
import threading
from binascii import a2b_base64
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from hermesish.llm.types import PICTURES, Json, Request
from hermesish.nlp.vocabulary import vocabulary_file

if TYPE_CHECKING:
    from tiktoken import Encoding

MESSAGE_OVERHEAD = 4

# tiktoken's regular expression panics on very long runs of one kind of character.
_SLICE_CHARACTERS = 8192
# How o200k_base splits text before merging. A test compares it with tiktoken's own.
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _CONTRACTION = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PATTERN = (
    f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_loading = threading.Lock()


def encoding() -> "Encoding":
    with _loading:
        return _load()


@cache
def _load() -> "Encoding":
    import tiktoken

    # tiktoken's own loader would go to the network, and takes four times as long on a local file.
    ranks: dict[bytes, int] = {}
    with vocabulary_file().open("rb") as file:
        while fields := (file.read(1 << 16) + file.readline()).split():
            ranks.update(zip(map(a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True))
    loaded = tiktoken.Encoding(
        "o200k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={}
    )
    ranks.clear()  # Counting uses the copy in Rust, and this one takes 25 MB.
    return loaded


@lru_cache(maxsize=32_768)
def count(text: str) -> int:
    encode = encoding().encode_ordinary
    return sum(
        len(encode(text[start : start + _SLICE_CHARACTERS]))
        for start in range(0, len(text), _SLICE_CHARACTERS)
    )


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
