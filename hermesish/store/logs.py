"""Parses the lines of session logs and the journal into typed events."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from hermesish.schema.events import Event, LineT, LogLine, from_record
from hermesish.schema.journal import JournalEntry
from hermesish.store import jsonl
from hermesish.store.jsonl import DamagedLine, Record


def log_files(root: Path) -> Iterator[tuple[Path, type[LogLine]]]:
    """Each log of a workspace, with the kind of line that it holds."""
    for folder, base in (("sessions", Event), ("journal", JournalEntry)):
        yield from ((path, base) for path in sorted((root / folder).glob("*.jsonl")))


def parse_lines(
    data: bytes, base: type[LineT], first_line: int = 1
) -> Iterator[LineT | DamagedLine]:
    for item in jsonl.parse(data, first_line):
        if isinstance(item, DamagedLine):
            yield item
            continue
        line, record = item
        try:
            if event := from_record(record, base):
                yield event if event.id else replace(event, id=_content_id(record))
        except ValueError as error:
            yield DamagedLine(line, str(error))


def _content_id(record: Record) -> str:
    """A stable id for a line that was written by hand without one."""
    return hashlib.sha256(jsonl.dumps(record).encode()).hexdigest()[:12]
