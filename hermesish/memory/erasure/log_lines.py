"""Removes erased text from the records of a session log or a journal."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from hermesish.files import decode
from hermesish.memory.erasure.record_text import blanked, is_structure
from hermesish.memory.erasure.text_matcher import NO_TEXT, Matcher, without_indexes
from hermesish.schema.events import ERASED, Event, from_record
from hermesish.schema.journal import JournalEntry
from hermesish.store import jsonl
from hermesish.store.jsonl import Record
from hermesish.store.sessions import stored_outputs
from hermesish.text import lazy_pattern

_REFERENCE = re.compile(rb'"(?:id|source|memory)"\s*:\s*"([^"]*)"')
_PART_LISTS = ("hits", "memories", "repeats", "future_requests", "occasions", "dropped", "ledger")
_PART_SUFFIX = lazy_pattern(r"[.#]\d+$")


def log_without(
    data: bytes, ids: Collection[str], matcher: Matcher = NO_TEXT, *, again: bool = False
) -> bytes:
    """Lines that do not change keep their bytes, so that git sees only what was erased.

    With `again`, the log is older than the erase of `ids`, even where it is marked as erased.
    """
    lines, result = jsonl.split_lines(data), []
    erased_forms, seen = _erased_forms(lines), set[str]()
    for raw in lines:
        references = (id.decode(errors="replace") for id in _REFERENCE.findall(raw))
        if matcher is NO_TEXT and not any(_is_erased(id, ids) for id in references):
            result.append(raw)
            continue
        line, record = next(lines_and_records(raw + b"\n"))
        if record is None:
            result += [] if matcher.is_in(line) else [raw]
            continue
        id = str(record.get("id"))
        # A merge keeps both sides of a rewritten line. Two erased forms each hold the other's text.
        forms = erased_forms.get(id) or [record]
        if id in erased_forms and id in seen:
            continue
        seen.add(id)
        cleaned = erase_from_record(forms[0], matcher, ids, again=again or len(forms) > 1)
        if cleaned is not None:
            result.append(raw if cleaned == record else jsonl.dumps(cleaned).encode())
    return data if result == lines else b"\n".join(result)


def _erased_forms(lines: Sequence[bytes]) -> dict[str, list[Record]]:
    forms = defaultdict[str, list[Record]](list)
    for _, record in lines_and_records(
        b"".join(raw + b"\n" for raw in lines if b'"erased"' in raw)
    ):
        is_erased = record and record.get("erased") and "id" in record
        if record and is_erased and record not in forms[str(record["id"])]:
            forms[str(record["id"])].append(record)
    return forms


def lines_and_records(data: bytes) -> Iterator[tuple[str, Record | None]]:
    """Each line's record, or its text if it is damaged."""
    for raw in jsonl.split_lines(data):
        item = next(jsonl.parse(raw + b"\n"), None)
        if isinstance(item, tuple):
            yield "", item[1]
        else:  # A line that we wrote and that was torn mid-character can pass for Shift_JIS.
            readings = dict.fromkeys([decode(raw).text, raw.decode(errors="replace")])
            yield "\n".join(readings), None


def erase_from_record(
    record: Record, matcher: Matcher, ids: Collection[str], *, again: bool = False
) -> Record | None:
    """The record without the text, so that its session still replays; None to delete it."""
    has_match = matcher.is_in(record)
    # Where only the id is known, any text in the record may be the one.
    by_id = not has_match and str(record.get("id")) in ids and (again or not record.get("erased"))
    cleaned = _without_erased_parts(record, matcher, ids)
    if not (has_match or by_id):
        return cleaned
    match record.get("type"):
        case "pin" | "drop" | "title" | "error":
            return None
        case "message":
            return _blank_message(record)
        case "recall" if by_id:
            cleaned["hits"] = []
        case "compression":
            lines = str(record.get("summary", "")).split("\n")
            kept = [] if by_id else without_indexes(lines, matcher.lines_in(lines))
            cleaned["summary"] = "\n".join(kept)
    # Memories have ids of their own, and those that are left are not erased.
    memories = {key: cleaned[key] for key in ["memories"] if by_id and key in cleaned}
    cleaned = (
        blanked(cleaned, lambda text: bool(text) and (by_id or matcher.is_in(text))) | memories
    )
    if cleaned == record:
        return record
    return cleaned | {"erased": True} if _is_valid(cleaned) or not _is_valid(record) else None


def _without_erased_parts(record: Record, matcher: Matcher, ids: Collection[str]) -> Record:
    def is_erased(part: object) -> bool:
        references = map(part.get, ("id", "source", "memory")) if isinstance(part, dict) else ()
        return matcher.is_in(part) or any(_is_erased(str(id), ids) for id in references)

    return record | {
        key: [part for part in record[key] if not is_erased(part)]
        for key in _PART_LISTS
        if _list_in(record, key)
    }


def _is_erased(id: str, ids: Collection[str]) -> bool:
    """An attachment's id is its message's with a number."""
    return id in ids or _PART_SUFFIX.sub("", id) in ids


def _is_valid(record: Record) -> bool:
    """Blanking a field that allows only certain values would leave a damaged line."""
    try:
        return bool(from_record(record, Event) or from_record(record, JournalEntry))
    except ValueError:
        return False


def _list_in(record: Record, key: str) -> list[Any]:
    """A line that was edited by hand may hold anything."""
    value = record.get(key)
    return value if isinstance(value, list) else []


def objects_in(record: Record, key: str) -> list[Record]:
    return [item for item in _list_in(record, key) if isinstance(item, dict)]


def _blank_message(record: Record) -> Record:
    blank = {key: value for key, value in record.items() if is_structure(key, value)}
    if calls := objects_in(record, "tool_calls"):  # Their results must still have a call.
        blank["tool_calls"] = [
            {"id": call.get("id"), "name": call.get("name"), "arguments": "{}"} for call in calls
        ]
    if outputs := stored_outputs(jsonl.dumps(record).encode()):  # They go with the session.
        blank["outputs"] = sorted(outputs)
    return blank | {"text": ERASED, "erased": True}
