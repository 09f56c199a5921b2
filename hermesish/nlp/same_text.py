"""When two texts are the same, so that storing only one of them loses nothing."""

import unicodedata
from functools import lru_cache

from hermesish.text import CJK, lazy_pattern

# NFKC on the whole text would also turn 10² into 102.
_WIDE_OR_NARROW = lazy_pattern("[\uff01-\uffee]+")
_OPTIONAL_SPACE = lazy_pattern(f"(?<=[{CJK},;:、。]) (?!\\d)|(?<=[{CJK}]) | (?=[{CJK},;:、。])")
_ASCII_OPTIONAL_SPACE = lazy_pattern(r"(?<=[,;:]) (?!\d)| (?=[,;:])")  # Quicker to compile.


@lru_cache(maxsize=50_000)
def text_key(text: str) -> str:
    """Equal for texts that differ only in case, width, spacing and final punctuation.

    Accents count, and so does a question mark.
    """
    text = _WIDE_OR_NARROW.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    line = " ".join(unicodedata.normalize("NFC", text).casefold().replace("’", "'").split())
    spaces = _ASCII_OPTIONAL_SPACE if line.isascii() else _OPTIONAL_SPACE
    return spaces.sub("", line).rstrip(" .!,;…。、") or line
