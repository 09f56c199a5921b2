"""Token counts with tiktoken's o200k vocabulary, offline."""

import json
import threading
from binascii import a2b_base64
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from hermesish.llm.types import Json, Request
from hermesish.nlp.vocabulary import vocabulary_file

if TYPE_CHECKING:
    from tiktoken import Encoding

MESSAGE_OVERHEAD = 4

# tiktoken's regular expression panics on very long runs of one kind of character.
_SLICE = 8192
_loading = threading.Lock()


def encoding() -> "Encoding":
    with _loading:
        return _load()


@cache
def _load() -> "Encoding":
    import tiktoken
    from tiktoken_ext import openai_public

    # tiktoken's own loader would go to the network, and takes four times as long on a local file.
    ranks: dict[bytes, int] = {}
    with vocabulary_file().open("rb") as file:
        while fields := (file.read(1 << 16) + file.readline()).split():
            ranks.update(zip(map(a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True))
    namespace = vars(openai_public)
    loader, namespace["load_tiktoken_bpe"] = namespace["load_tiktoken_bpe"], lambda *_, **__: ranks
    try:
        return tiktoken.Encoding(**openai_public.o200k_base())
    finally:
        namespace["load_tiktoken_bpe"] = loader
        ranks.clear()  # Counting uses the copy in Rust, and this one takes 25 MB.


@lru_cache(maxsize=32_768)
def count(text: str) -> int:
    encode = encoding().encode_ordinary
    return sum(len(encode(text[at : at + _SLICE])) for at in range(0, len(text), _SLICE))


def count_message(message: Json) -> int:
    total = MESSAGE_OVERHEAD + count(message.get("content") or "")
    for call in message.get("tool_calls", ()):
        total += 2 * MESSAGE_OVERHEAD + sum(map(count, call["function"].values()))
    return total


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
