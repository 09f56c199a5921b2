"""Finds the text to erase, and removes its lines from a file."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import AnyStr

from hermesish.files import decode
from hermesish.nlp.tokenizer import normalize_line

_MIN_SUBSTRING_LENGTH = 6
_MAX_LINES_PER_MATCH = 40
# Kana and Han characters, between which a space is a matter of style.
_UNSPACED = re.compile("[\u3005-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")
_INVISIBLE = re.compile("[\xad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]")
# These hold our own names and references, never anyone's words.
STRUCTURAL_KEYS = frozenset(
    """v id time type role machine version forked_from origin model purpose strategy first_kept
    opener masked target tool_call_id ending sections tools source session memory upto ids recall
    outcomes feelings supersedes scenes by kind why emotions usage hash
    before after added job state""".split()  # noqa: SIM905
)


class TextMatcher:
    """Matches whatever the case, width or spacing. A short word must stand alone."""

    def __init__(self, texts: Iterable[str]) -> None:
        patterns = map(_pattern_for, filter(None, map(_comparable, texts)))
        self._pattern = re.compile("|".join(patterns) or "(?!)")

    def is_in(self, value: object) -> bool:
        return any(self._pattern.search(_comparable(text)) for text in _strings_in(value))

    def lines_in(self, lines: list[str]) -> set[int]:
        """The indexes of the matching lines. A match may span several."""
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


def _comparable(text: str) -> str:
    return normalize_line(text if text.isascii() else _INVISIBLE.sub("", text))


def _pattern_for(text: str) -> str:
    if len(text) < _MIN_SUBSTRING_LENGTH and text.isascii() and text.isalnum():
        return rf"(?<![a-z0-9]){text}(?![a-z0-9])"
    pattern, previous = "", ""
    for space, character in re.findall("( ?)(.)", text):
        is_optional = previous and _UNSPACED.search(previous + character)
        pattern += (" ?" if is_optional else space) + re.escape(character)
        previous = character
    return pattern


def remove_lines(data: bytes, select: Callable[[list[str]], set[int]]) -> tuple[bytes, list[str]]:
    """The file without the selected lines, its other bytes unchanged; and those lines."""
    file = decode(data)
    lines = file.text.split("\n")
    if not (found := select(lines)):
        return data, []
    raw = data[len(file.bom) :].split(b"\n")
    if file.encoding.startswith(("utf-16", "utf-32", "iso2022")) or len(raw) != len(lines):
        cleaned = file.encode("\n".join(without_indexes(lines, found)))
    else:
        cleaned = file.bom + b"\n".join(without_indexes(raw, found))
    return cleaned, [lines[index] for index in sorted(found)]


def _strings_in(whole: object) -> Iterator[str]:
    pending = [whole]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
            if value.startswith("{") and "\\" in value:  # A call's arguments, escaped once more.
                with suppress(ValueError, RecursionError):
                    pending += json.loads(value).values()
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict) and value.get("type") != "erase":
            pending += (item for key, item in value.items() if key not in STRUCTURAL_KEYS)


def without_indexes(lines: list[AnyStr], indexes: Collection[int]) -> list[AnyStr]:
    return [line for index, line in enumerate(lines) if index not in indexes]
