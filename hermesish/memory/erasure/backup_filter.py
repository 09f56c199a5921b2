"""Keeps what was erased after a backup out of the files that are restored from it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hermesish.files import read_bytes_or_none
from hermesish.memory.erasure.fingerprints import ErasedLines
from hermesish.memory.erasure.log_lines import lines_and_records, log_without
from hermesish.memory.erasure.page_lines import is_page, page_without
from hermesish.memory.erasure.returning_text import without_lines
from hermesish.memory.erasure.text_matcher import NO_TEXT
from hermesish.memory.erasure.workspace_files import is_binary, is_log
from hermesish.schema.events import to_record
from hermesish.schema.journal import Erase, JournalEntry
from hermesish.store import jsonl
from hermesish.store.logs import parse_lines


class BackupFilter:
    def __init__(self, root: Path, journals_in_backup: Iterable[bytes]) -> None:
        self._root = root
        self._in_backup = {erasure.id for data in journals_in_backup for erasure in _erasures(data)}
        journals = map(read_bytes_or_none, root.glob("journal/*.jsonl"))
        self._later = [erasure for data in journals for erasure in self._not_in_backup(data)]
        self._ids = {id for erasure in self._later for id in erasure.ids}
        self._files = {root / name for erasure in self._later for name in erasure.files}
        self._lines = ErasedLines(self._later)

    def filter(self, path: Path, data: bytes, current: bytes | None) -> bytes | None:
        """What to restore of this file. None for nothing."""
        if not (self._later and path.is_relative_to(self._root)) or data == current:
            return data
        if path in self._files:
            return None
        if not is_log(path):
            if is_binary(path, data):
                return data
            data = without_lines(data, self._lines.last_erasure)
            return (
                page_without(data, NO_TEXT, self._ids) if is_page(self._root, path, data) else data
            )
        if current is not None and _record_ids(data) <= _record_ids(current) | self._ids:
            return None
        data = log_without(data, self._ids, again=True)
        lines = b"\n".join(jsonl.split_lines(data)).removesuffix(b"\n")
        # Replacing a journal must not lose its record of the erases.
        return lines + b"\n" + jsonl.encode(map(to_record, self._not_in_backup(current)))

    def notice(self, restored: Sequence[Path]) -> str | None:
        if not self._later:
            return None
        day = max(erasure.created_at for erasure in self._later)
        notice = f"The backup is older than the erase of {day:%Y-%m-%d}, and still holds that text."
        if not restored:
            return notice
        names = ", ".join(path.name for path in restored[:10]) + ", …" * (len(restored) > 10)
        return (
            f"{notice} What that erase recorded was left out. Other copies of the text may be in "
            f"the restored files ({names}), so forget it again to be sure."
        )

    def _not_in_backup(self, journal: bytes | None) -> list[Erase]:
        return [erasure for erasure in _erasures(journal) if erasure.id not in self._in_backup]


def _erasures(journal: bytes | None) -> list[Erase]:
    return [line for line in parse_lines(journal or b"", JournalEntry) if isinstance(line, Erase)]


def _record_ids(log: bytes) -> set[str]:
    return {str(record.get("id", record)) for _, record in lines_and_records(log) if record}
