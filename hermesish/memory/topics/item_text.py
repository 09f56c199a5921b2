"""A memory's text as Markdown, and back."""

import re
import unicodedata
from collections.abc import Iterable

from hermesish.text import CJK, COLOUR_CODE, lazy_pattern, printable

_PUNCTUATION = r"[!-/:-@\[-`{-~]"
# What CommonMark, GitHub or Obsidian would read as markup. The rest is left readable.
_MARKUP = lazy_pattern(
    rf"\\(?={_PUNCTUATION}|\s|$)|[`*\[\]]|(?<![^\W_])_|_(?![^\W_])|<(?=\S)|&(?=#?\w+;)|~"
    r"|(?<==)=|=(?==)|(?<=%)%|%(?=%)|\$(?=.*\$)|(?<!\S)[#^]|^[-+>]|^\d+[.)](?=\s|$)"
)
_INLINE = lazy_pattern(
    rf"\\(?P<escaped>{_PUNCTUATION})|(?P<code>`[^`]+`)|(?P<line_break> ?<br ?/?> ?)"
    r"|(?<!!)\[\[(?:[^\[\]|]+\|)?(?P<link>[^\[\]|]+)\]\]"
    r"| ?<!--(?:(?!<!--).)*?-->| ?%%.*?%%| \^[A-Za-z0-9-]+\s*$"
)
_WIDE = f"[{CJK}\u3001-\u303f\uff01-\uff60]"
_WRAP_IN_JAPANESE = lazy_pattern(f"(?<={_WIDE})\n(?={_WIDE})")
_SPACE_IN_JAPANESE = lazy_pattern(f"(?<={_WIDE}) | (?={_WIDE})")


def to_markdown(text: str) -> str:
    """One line, which a viewer shows as this text."""
    lines = (" ".join(line.split()) for line in printable(text).strip().split("\n"))
    escaped = _MARKUP.sub(lambda match: f"{match[0][:-1]}\\{match[0][-1]}", "\0".join(lines))
    return escaped.replace("\\\0", "\\\\\0").replace("\0", "<br>")


def from_markdown(markdown: str) -> str:
    """Without escapes, comments, and the brackets and block ids of Obsidian's links."""

    def plain(match: re.Match[str]) -> str:
        kind = match.lastgroup
        return "\n" if kind == "line_break" else match[kind] if kind else ""

    return _INLINE.sub(plain, COLOUR_CODE.sub("", markdown).replace("\xa0", " ")).strip()


def unwrapped(lines: Iterable[str]) -> str:
    text = "\n".join(line.strip() for line in lines)
    if "\n" in text and not text.isascii():
        text = _WRAP_IN_JAPANESE.sub("", text)
    return text.replace("\n", " ")


def wording(text: str) -> str:
    """Equal for texts that differ only by what an editor or a formatter does unasked."""
    line = " ".join(unicodedata.normalize("NFC", printable(text)).split())
    return line if line.isascii() else _SPACE_IN_JAPANESE.sub("", line)


def is_same_wording(one: str, other: str) -> bool:
    return one == other or wording(one) == wording(other)
