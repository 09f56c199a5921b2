"""Removes erased text from the records of a session log or a journal."""

import re
from collections.abc import Collection, Iterator
from itertools import filterfalse
from typing import Any

from hermesish.files import decode
from hermesish.memory.erasure.text_matcher import STRUCTURAL_KEYS, TextMatcher, without_indexes
from hermesish.schema.events import ERASED
from hermesish.store import jsonl
from hermesish.store.jsonl import Record

_REFERENCE = re.compile(rb'"(?:id|source|memory)"\s*:\s*"([^"]*)"')
_NO_TEXT = TextMatcher(())


def log_without(data: bytes, ids: Collection[str], matcher: TextMatcher = _NO_TEXT) -> bytes:
    """Lines that do not change keep their bytes, so that git sees only what was erased."""
    lines, result = jsonl.split_lines(data), []
    erased = (record for raw in lines if b'"erased"' in raw for _, record in lines_and_records(raw))
    erased_already = {str(record.get("id")) for record in erased if record and record.get("erased")}
    for raw in lines:
        references = (id.decode(errors="replace") for id in _REFERENCE.findall(raw))
        if matcher is _NO_TEXT and not any(id in ids for id in references):
            result.append(raw)
            continue
        line, record = next(lines_and_records(raw + b"\n"))
        if record and not record.get("erased") and str(record.get("id", "")) in erased_already:
            continue  # A merge has put the original beside its erased form.
        cleaned = None if record is None else erase_from_record(record, matcher, ids)
        if cleaned == record and not matcher.is_in(line):
            result.append(raw)
        elif cleaned is not None:
            result.append(jsonl.dumps(cleaned).encode())
    return data if result == lines else b"\n".join(result)


def lines_and_records(data: bytes) -> Iterator[tuple[str, jsonl.Record | None]]:
    for raw in jsonl.split_lines(data):
        item = next(jsonl.parse(raw + b"\n"), None)
        if isinstance(item, tuple):
            yield "", item[1]
        else:  # A line that we wrote and that was torn mid-character can pass for Shift_JIS.
            readings = dict.fromkeys([decode(raw).text, raw.decode(errors="replace")])
            yield "\n".join(readings), None


def erase_from_record(record: Record, matcher: TextMatcher, ids: Collection[str]) -> Record | None:
    """The record without the text, so that its session still replays; None to delete it."""
    if added := _list_in(record, "added"):  # A line's hash would confirm a guess at the line.
        record = record | {"added": [hash for hash in added if str(hash) not in ids]}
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
            summary = (
                "" if erase_all else "\n".join(without_indexes(lines, matcher.lines_in(lines)))
            )
            instructions = list(filterfalse(must_erase, _list_in(record, "instructions")))
            record = record | {"summary": summary, "instructions": instructions}
            erase_all = False
    blanked = {
        key: ERASED
        for key, value in record.items()
        if key not in STRUCTURAL_KEYS
        and (isinstance(value, str) if erase_all else matcher.is_in(value))
    }
    return record | blanked | {"erased": True}


def _list_in(record: Record, key: str) -> list[Any]:
    """A line that was edited by hand may hold anything."""
    value = record.get(key)
    return value if isinstance(value, list) else []


def objects_in(record: Record, key: str) -> list[Record]:
    return [item for item in _list_in(record, key) if isinstance(item, dict)]


def _blank_message(record: Record) -> Record:
    structure = {key: value for key, value in record.items() if key in STRUCTURAL_KEYS}
    if calls := objects_in(record, "tool_calls"):  # Their results must still have a call.
        structure["tool_calls"] = [
            {"id": call.get("id"), "name": call.get("name"), "arguments": "{}"} for call in calls
        ]
    return structure | {"text": ERASED, "erased": True}
