"""The exports of ChatGPT and Claude.ai: conversations.json in a zip or a folder."""

import codecs
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import ijson

from hermesish.errors import UsageError
from hermesish.importers.parsing import as_dict
from hermesish.importers.writer import ImportWriter
from hermesish.store.jsonl import Record
from hermesish.text import lazy_pattern

# A large export is split into numbered files.
CONVERSATIONS = lazy_pattern(r"(?:.*/)?conversations(?:-\d+)?\.json")
READ_ERRORS = (ijson.JSONError, UnicodeDecodeError, zipfile.BadZipFile, zlib.error, EOFError)


def conversations(writer: ImportWriter, path: Path, key: str, product: str) -> Iterator[Record]:
    """The records whose `key` holds messages, read one at a time."""
    found = 0
    try:
        for stream, size in streams(path):
            if stream.read(3) != codecs.BOM_UTF8:
                stream.seek(0)
            for conversation in map(as_dict, ijson.items(stream, "item", use_float=True)):
                found += key in conversation
                if conversation.get(key):
                    yield conversation
                else:
                    writer.counts.skipped["empty conversation"] += 1
                writer.progress(stream.tell() / max(1, size))
    except READ_ERRORS as error:
        cause = str(error).split("\n")[0]
        raise UsageError(
            f"{path} is damaged after {found} conversations, which are kept ({cause}). "
            "Download the export again."
        ) from error
    if not found:
        raise UsageError(f"{path} holds no conversations.json with {product}'s conversations.")


def streams(path: Path) -> Iterator[tuple[IO[bytes], int]]:
    """Each file of conversations, with its size."""
    for file in [path] if path.is_file() else sorted(path.glob("conversations*.json")):
        if is_zip(file):
            yield from zip_members(file, CONVERSATIONS)
        else:
            with file.open("rb") as stream:
                yield stream, file.stat().st_size


def is_zip(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path))


def zip_members(file: Path, name: re.Pattern[str]) -> Iterator[tuple[IO[bytes], int]]:
    with zipfile.ZipFile(file) as archive:
        for member in (info for info in archive.infolist() if name.fullmatch(info.filename)):
            with archive.open(member) as stream:
                yield stream, member.file_size
