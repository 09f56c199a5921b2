"""What the readers of other programs' files have in common. None of them writes to its source."""

import io
import re
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from hermesish.errors import UsageError
from hermesish.importers.writer import ImportCounts, ImportWriter
from hermesish.store import jsonl
from hermesish.store.chat_file import parse_time

_TEXT_TYPES = ("text", "Text", "voice_note")

_ZSTD_HEADER = b"\x28\xb5\x2f\xfd"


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


def lines_of(source: Path | bytes) -> Iterator[bytes]:
    """The lines of a file or a blob, which may be compressed with Zstandard."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    stream: IO[bytes]
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as stream:
            start = stream.read(4)
            stream.seek(0)
            if start == _ZSTD_HEADER:
                yield from zstd.ZstdFile(stream)
            else:
                yield from (
                    stream if jsonl.is_appendable(start) else jsonl.split_lines(stream.read())
                )
    except (zstd.ZstdError, EOFError, OSError) as error:
        raise UsageError(str(error)) from error


@contextmanager
def skip_if_damaged(writer: ImportWriter, file: Path) -> Iterator[None]:
    """One file that cannot be read does not stop the others."""
    try:
        yield
    except UsageError as error:
        writer.workspace.warn(f"{file} could not be read to its end: {error}")
        writer.counts.skipped["damaged file"] += 1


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
        spoken = (block for block in blocks if str(block.get("type", "text")).endswith(_TEXT_TYPES))
        return "\n\n".join(block["text"] for block in spoken if isinstance(block.get("text"), str))
    return content if isinstance(content, str) else ""


def without_prefixes(text: str, prefix: re.Pattern[str]) -> str:
    """Only the start is looked at, so that the same words further on are kept as typed."""
    text, position = text.lstrip(), 0
    while match := prefix.match(text, position):
        position = match.end()
        while text[position : position + 1].isspace():
            position += 1
    return text[position:]


def element_pattern(*names: str) -> str:
    """Matches an XML element whose name matches one of these patterns."""
    return rf"<(?P<tag>{'|'.join(names)})(?:\s[^<>]*)?>(?s:.*?)</(?P=tag)>"


def live_branch(parents: Mapping[str, str | None], leaf: str | None) -> set[str]:
    """The leaf and its ancestors."""
    live: set[str] = set()
    while leaf is not None and leaf in parents and leaf not in live:
        live.add(leaf)
        leaf = parents[leaf]
    return live


def local_time(value: object) -> datetime | None:
    """None if the time is missing or cannot be parsed."""
    try:
        moment = parse_time(value, "")
        return moment and moment.astimezone()
    except (UsageError, OverflowError):
        return None


def mtime(path: Path) -> datetime:
    return datetime.fromtimestamp(int(path.stat().st_mtime), UTC).astimezone()


def folder_in(records: Iterable[jsonl.Record]) -> str:
    """The first working folder that the records name."""
    return next((cwd for record in records if isinstance(cwd := record.get("cwd"), str)), "")


def as_dict(value: object) -> jsonl.Record:
    return value if isinstance(value, dict) else {}
