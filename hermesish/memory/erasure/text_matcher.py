"""Text to erase, and what is left of a log line or a file without it."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from hermesish.files import decode
from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema.events import ERASED
from hermesish.store.jsonl import Record

_SHORT = 6
_MOST_LINES = 40
# These hold our own names and references, never anyone's words.
_STRUCTURE = frozenset(
    """v id time type role machine version forked_from origin model purpose strategy first_kept
    opener masked target tool_call_id ending sections tools source session memory upto ids recall
    outcomes feelings supersedes scenes by kind why emotions usage hash
    before after added job state""".split()  # noqa: SIM905
)


class TextMatcher:
    """Matches whatever the case, width or spacing. A short word must stand alone."""

    def __init__(self, texts: Iterable[str]) -> None:
        forms = [
            rf"(?<![a-z0-9]){re.escape(it)}(?![a-z0-9])"
            if len(it) < _SHORT and it.isascii() and it.isalnum()
            else re.escape(it)
            for it in map(normalize_line, texts)
            if it
        ]
        self._pattern = re.compile("|".join(forms) or "(?!)")

    def is_in(self, value: object) -> bool:
        return any(self._pattern.search(normalize_line(text)) for text in _texts(value))

    def lines_in(self, lines: list[str]) -> set[int]:
        """Where it is, also when wrapped over several lines."""
        found = {at for at, line in enumerate(lines) if self.is_in(line)}
        for size in range(2, _MOST_LINES):
            left = [at for at in range(len(lines)) if at not in found]
            if not self.is_in("\n".join(lines[at] for at in left)):
                break
            for start in range(len(left) - size + 1):
                window = left[start : start + size]
                if self.is_in("\n".join(lines[at] for at in window)):
                    found.update(window)
        return found

    def cut_from_file(self, data: bytes) -> tuple[bytes, list[str]]:
        """The file without the lines that hold it, every other byte as it was; and those lines."""
        file = decode(data)
        lines = file.text.split("\n")
        found = self.lines_in(lines) if self.is_in(file.text) else set()
        raw = data[len(file.bom) :].split(b"\n")
        if file.encoding.startswith(("utf-16", "utf-32", "iso2022")) or len(raw) != len(lines):
            rest = file.encode("\n".join(it for at, it in enumerate(lines) if at not in found))
        else:
            rest = file.bom + b"\n".join(it for at, it in enumerate(raw) if at not in found)
        return rest if found else data, [lines[at] for at in sorted(found)]


def _texts(whole: object) -> Iterator[str]:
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
            pending += (it for key, it in value.items() if key not in _STRUCTURE)


def erase_from_record(record: Record, matcher: TextMatcher, ids: Collection[str]) -> Record | None:
    """The line as it may stay, so that its session still replays; or None if it can go whole."""
    holds_it = matcher.is_in(record)
    # Another machine knows only the id, and so must empty the line.
    wholly = str(record.get("id")) in ids and not holds_it and not record.get("erased")

    def goes(part: object) -> bool:
        named = (
            [part.get(key) for key in ("id", "source", "memory")] if isinstance(part, dict) else ()
        )
        return wholly or matcher.is_in(part) or any(str(it) in ids for it in named)

    match record.get("type"):
        case "recall" | "remember":
            parts = (
                key for key in ("hits", "memories", "repeats") if isinstance(record.get(key), list)
            )
            record = record | {key: [it for it in record[key] if not goes(it)] for key in parts}
            if not matcher.is_in(record):
                return record
            wholly = False
        case _ if not (holds_it or wholly):
            return record
        case "pin" | "drop" | "title" | "error":
            return None
        case "message":
            return _blank_message(record)
        case "compression":
            lines = str(record.get("summary", "")).split("\n")
            found = matcher.lines_in(lines)
            kept = [line for at, line in enumerate(lines) if at not in found and not wholly]
            rules = [it for it in list_field(record, "instructions") if not goes(it)]
            record = record | {"summary": "\n".join(kept), "instructions": rules}
            wholly = False
    blanked = {
        key: ERASED for key, it in record.items() if key not in _STRUCTURE and matcher.is_in(it)
    }
    if wholly:
        blanked = {
            k: ERASED for k, it in record.items() if k not in _STRUCTURE and isinstance(it, str)
        }
    return record | blanked | {"erased": True}


def list_field(record: Record, key: str) -> list[Any]:
    """A line that was edited by hand may hold anything."""
    value = record.get(key)
    return value if isinstance(value, list) else []


def _blank_message(record: Record) -> Record:
    kept = {key: value for key, value in record.items() if key in _STRUCTURE}
    calls = [call for call in list_field(record, "tool_calls") if isinstance(call, dict)]
    if calls:  # Their results must still have a call.
        kept["tool_calls"] = [
            {"id": call.get("id"), "name": call.get("name"), "arguments": "{}"} for call in calls
        ]
    return kept | {"text": ERASED, "erased": True}
