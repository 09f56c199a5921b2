"""Finds the text to erase, and removes it from a file or a log record."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse
from typing import Any, AnyStr

from hermesish.files import decode
from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema.events import ERASED
from hermesish.store.jsonl import Record

_MIN_SUBSTRING_LENGTH = 6
_MAX_LINES_PER_MATCH = 40
# These hold our own names and references, never anyone's words.
_STRUCTURAL_KEYS = frozenset(
    """v id time type role machine version forked_from origin model purpose strategy first_kept
    opener masked target tool_call_id ending sections tools source session memory upto ids recall
    outcomes feelings supersedes scenes by kind why emotions usage hash
    before after added job state""".split()  # noqa: SIM905
)


class TextMatcher:
    """Matches whatever the case, width or spacing. A short word must stand alone."""

    def __init__(self, texts: Iterable[str]) -> None:
        patterns = [
            rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])"
            if len(text) < _MIN_SUBSTRING_LENGTH and text.isascii() and text.isalnum()
            else re.escape(text)
            for text in map(normalize_line, texts)
            if text
        ]
        self._pattern = re.compile("|".join(patterns) or "(?!)")

    def is_in(self, value: object) -> bool:
        return any(self._pattern.search(normalize_line(text)) for text in _strings_in(value))

    def lines_in(self, lines: list[str]) -> set[int]:
        """The indexes of the matching lines. A match may span several."""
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

    def erase_from_file(self, data: bytes) -> tuple[bytes, list[str]]:
        """The file without the matching lines, its other bytes unchanged; and those lines."""
        file = decode(data)
        lines = file.text.split("\n")
        found = self.lines_in(lines) if self.is_in(file.text) else set()
        raw = data[len(file.bom) :].split(b"\n")
        if file.encoding.startswith(("utf-16", "utf-32", "iso2022")) or len(raw) != len(lines):
            cleaned = file.encode("\n".join(_without(lines, found)))
        else:
            cleaned = file.bom + b"\n".join(_without(raw, found))
        return cleaned if found else data, [lines[index] for index in sorted(found)]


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
        elif isinstance(value, dict):
            pending += (item for key, item in value.items() if key not in _STRUCTURAL_KEYS)


def erase_from_record(record: Record, matcher: TextMatcher, ids: Collection[str]) -> Record | None:
    """The record without the text, so that its session still replays; None to delete it."""
    has_match = matcher.is_in(record)
    # Another machine knows only the id, and so must empty the line.
    erase_all = str(record.get("id")) in ids and not has_match and not record.get("erased")

    def must_erase(part: object) -> bool:
        references = map(part.get, ("id", "source", "memory")) if isinstance(part, dict) else ()
        return erase_all or matcher.is_in(part) or any(str(id) in ids for id in references)

    match record.get("type"):
        case "recall" | "remember":
            for key in ("hits", "memories", "repeats"):
                if isinstance(record.get(key), list):
                    record = record | {key: [part for part in record[key] if not must_erase(part)]}
            if not matcher.is_in(record):
                return record
            erase_all = False
        case _ if not (has_match or erase_all):
            return record
        case "pin" | "drop" | "title" | "error":
            return None
        case "message":
            return _blank_message(record)
        case "compression":
            lines = str(record.get("summary", "")).split("\n")
            summary = "" if erase_all else "\n".join(_without(lines, matcher.lines_in(lines)))
            instructions = list(filterfalse(must_erase, _list_in(record, "instructions")))
            record = record | {"summary": summary, "instructions": instructions}
            erase_all = False
    blanked = {
        key: ERASED
        for key, value in record.items()
        if key not in _STRUCTURAL_KEYS
        and (isinstance(value, str) if erase_all else matcher.is_in(value))
    }
    return record | blanked | {"erased": True}


def _list_in(record: Record, key: str) -> list[Any]:
    """A line that was edited by hand may hold anything."""
    value = record.get(key)
    return value if isinstance(value, list) else []


def objects_in(record: Record, key: str) -> list[Record]:
    return [item for item in _list_in(record, key) if isinstance(item, dict)]


def _without(lines: list[AnyStr], indexes: Collection[int]) -> list[AnyStr]:
    return [line for index, line in enumerate(lines) if index not in indexes]


def _blank_message(record: Record) -> Record:
    structure = {key: value for key, value in record.items() if key in _STRUCTURAL_KEYS}
    if calls := objects_in(record, "tool_calls"):  # Their results must still have a call.
        structure["tool_calls"] = [
            {"id": call.get("id"), "name": call.get("name"), "arguments": "{}"} for call in calls
        ]
    return structure | {"text": ERASED, "erased": True}
