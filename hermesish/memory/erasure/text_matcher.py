"""Finds the text to erase, and removes its lines from a file."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable
from typing import AnyStr, Protocol

from msgspec import Struct

from hermesish.files import decode
from hermesish.memory.erasure.record_text import strings_in
from hermesish.nlp.tokenizer import normalize_line
from hermesish.text import lazy_pattern

_MIN_SUBSTRING_LENGTH = 6
_MIN_GROUPED_DIGITS = 7
_MAX_LINES_PER_MATCH = 40
# Kana and Han characters, beside which a space or a middle dot is a matter of style.
_UNSPACED = lazy_pattern("[\u3005-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")
_INVISIBLE = lazy_pattern("[\xad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]")
_DIGIT_SEPARATOR = "[- \u2010-\u2015\u2212\u30fc]"


class Matcher(Protocol):
    def is_in(self, value: object) -> bool:
        """Whether a string, or any string in a record, holds the text."""

    def lines_in(self, lines: list[str]) -> set[int]:
        """The indexes of the matching lines. A match may span several."""


class TextMatcher:
    """Matches whatever the case, width or spacing. A short word must stand alone."""

    def __init__(self, texts: Iterable[str]) -> None:
        patterns = map(_pattern_for, filter(None, map(_comparable, texts)))
        self._pattern = re.compile("|".join(patterns) or "(?!)")

    def is_in(self, value: object) -> bool:
        return any(self._pattern.search(_comparable(text)) for text in strings_in(value))

    def lines_in(self, lines: list[str]) -> set[int]:
        if not self.is_in("\n".join(lines)):
            return set()
        found = {index for index, line in enumerate(lines) if self.is_in(line)}
        for size in range(2, _MAX_LINES_PER_MATCH):
            unmatched = [index for index in range(len(lines)) if index not in found]
            if not self.is_in("\n".join(lines[index] for index in unmatched)):
                break
            for start in range(len(unmatched) - size + 1):
                window = unmatched[start : start + size]
                if self.is_in("\n".join(lines[index] for index in window)):
                    found.update(window)
        return found


class HashMatcher(Struct, frozen=True):
    """Finds, in one file, the strings and lines that a TextMatcher found before a crash."""

    hashes: Collection[str]
    source: str

    def is_in(self, value: object) -> bool:
        return any(text_hash(self.source, text) in self.hashes for text in strings_in(value))

    def lines_in(self, lines: list[str]) -> set[int]:
        return {index for index, line in enumerate(lines) if self.is_in(line)}


def text_hash(source: str, text: str) -> str:
    return hashlib.sha256(f"{source}\0{text}".encode(errors="replace")).hexdigest()[:20]


def _comparable(text: str) -> str:
    return normalize_line(text if text.isascii() else _INVISIBLE.sub("", text))


def _pattern_for(text: str) -> str:
    if len(text) < _MIN_SUBSTRING_LENGTH and text.isascii() and text.isalnum():
        return rf"(?<![a-z0-9]){text}(?![a-z0-9])"
    # A phone or card number is the same however its digits are grouped.
    digits = re.sub(_DIGIT_SEPARATOR, "", text)
    if digits.isdecimal() and len(digits) >= _MIN_GROUPED_DIGITS:
        grouped = f"{_DIGIT_SEPARATOR}?".join(digits)
        return rf"{re.escape(text)}|(?<!\d){grouped}(?!\d)"
    pattern, previous = "", ""
    for gap, character in re.findall(r"((?<=.)[ ・]|)(.)", text):
        is_optional = previous and _UNSPACED.search(previous + character)
        pattern += ("[ ・]?" if is_optional else gap) + re.escape(character)
        previous = character
    return pattern


NO_TEXT = TextMatcher(())


def remove_lines(data: bytes, select: Callable[[list[str]], set[int]]) -> tuple[bytes, list[str]]:
    """The file without the selected lines, its other bytes unchanged; and those lines."""
    file = decode(data)
    lines = file.text.split("\n")
    if not (found := select(lines)):
        return data, []
    cleaned = file.bom + b"".join(without_indexes(file.line_bytes(), found))
    return cleaned, [lines[index] for index in sorted(found)]


def without_indexes(lines: list[AnyStr], indexes: Collection[int]) -> list[AnyStr]:
    return [line for index, line in enumerate(lines) if index not in indexes]
