"""What the readers of other programs' files have in common. None of them writes to its source."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.importers.writer import ImportCounts
from hermesish.store import jsonl
from hermesish.store.chat_file import parse_time


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """Reading a database that is in use would write beside it, so a copy is read instead."""
    with tempfile.TemporaryDirectory(prefix="hermesish-import-") as scratch:
        address = f"{path.absolute().as_uri()}?immutable=1"
        if any(path.with_name(path.name + suffix).exists() for suffix in ("-wal", "-journal")):
            for suffix in ("", "-wal", "-journal"):
                if (part := path.with_name(path.name + suffix)).exists():
                    shutil.copyfile(part, Path(scratch) / part.name)
            address = (Path(scratch) / path.name).as_uri()
        try:
            with closing(sqlite3.connect(address, uri=True)) as db:
                db.row_factory = sqlite3.Row
                db.text_factory = lambda data: data.decode(errors="replace")
                yield db
        except sqlite3.DatabaseError as error:
            raise UsageError(f"{path} is not the database that was expected: {error}.") from error


def records(lines: Iterable[bytes], counts: ImportCounts) -> Iterator[jsonl.Record]:
    for line in lines:
        for item in jsonl.parse(line + b"\n"):
            if isinstance(item, jsonl.DamagedLine):
                counts.skipped["damaged line"] += 1
            else:
                yield item[1]


def content_text(content: object) -> str:
    """A string, or the text among blocks of several kinds."""
    if isinstance(content, list):
        blocks = (part if isinstance(part, dict) else {"text": part} for part in content)
        spoken = (block for block in blocks if str(block.get("type", "text")).endswith("text"))
        return "\n\n".join(block["text"] for block in spoken if isinstance(block.get("text"), str))
    return content if isinstance(content, str) else ""


def local_time(value: object) -> datetime | None:
    """None if the time is missing or cannot be parsed."""
    try:
        moment = parse_time(value, "")
    except UsageError:
        return None
    return moment and moment.astimezone()


def mtime(path: Path) -> datetime:
    return datetime.fromtimestamp(int(path.stat().st_mtime), UTC).astimezone()


def as_dict(value: object) -> jsonl.Record:
    return value if isinstance(value, dict) else {}
