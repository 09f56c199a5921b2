"""When each line of REMINDERS.md was first seen, and what has been delivered. It holds no text.

Each machine appends to a file of its own and reads them all, so that a sync has no conflicts.
"""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from hermesish.files import read_bytes_or_none, replace_file
from hermesish.store import jsonl
from hermesish.store.locks import write_lock
from hermesish.store.machine import machine_id

RecordType = Literal["seen", "gone", "sent", "unsent", "started", "answered", "snoozed", "done"]

_MAX_RECORDS = 3000
_KEPT_FOR_EACH = 12


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    type: RecordType
    id: str
    """The reminder's. It stays the same when the text is corrected."""
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    """For `seen`, when the line was typed; for `snoozed`, when it is to come back."""
    key: str = ""
    occurrence: str = ""
    channel: str = ""
    session: str = ""
    order: int = 0
    """Clocks go back and differ between machines, so records are ordered by this count."""


class ReminderLog:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.folder = root / ".history" / "reminders"

    def read(self) -> list[Record]:
        records = (record for path in sorted(self.folder.glob("*.jsonl")) for record in _read(path))
        return sorted(records, key=lambda record: record.order)

    def append(self, *records: Record) -> None:
        with write_lock(self._root):
            path, known = self.folder / f"{machine_id()}.jsonl", self.read()
            numbered = enumerate(records, known[-1].order + 1 if known else 1)
            jsonl.append(
                path, (msgspec.to_builtins(replace(each, order=n)) for n, each in numbered)
            )
            if len(known) > _MAX_RECORDS and len(own := _read(path)) > _MAX_RECORDS:
                kept = _latest(own)
                if len(kept) < len(own) * 0.9:
                    replace_file(path, jsonl.encode(map(msgspec.to_builtins, kept)))


def _read(path: Path) -> list[Record]:
    records = []
    for line in jsonl.parse(read_bytes_or_none(path) or b""):
        try:
            if not isinstance(line, jsonl.DamagedLine):
                records.append(msgspec.convert(line[1], Record))
        except msgspec.ValidationError:  # At worst, one reminder comes a second time.
            continue
    return records


def _latest(records: list[Record]) -> list[Record]:
    """The file is read every minute, so old deliveries and long-deleted lines are dropped."""
    last_seen = {each.id: each for each in records if each.type in ("seen", "gone")}
    old = records[len(records) // 2].order
    groups = defaultdict[tuple[str, str], list[Record]](list)
    for record in records:
        last = last_seen.get(record.id)
        if not (last and last.type == "gone" and last.order < old):
            groups[record.id, record.type].append(record)
    kept = (record for group in groups.values() for record in group[-_KEPT_FOR_EACH:])
    return sorted(kept, key=lambda record: record.order)
